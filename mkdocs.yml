site_name: jaxrl_uncertainty
site_description: Reinforcement learning agents that know what they don't know, in JAX
site_dir: build/site
strict: true
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, jaxrl_uncertainty]
exclude_docs: |
  theme/*.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site loads nothing from another host
  features: [navigation.tabs, navigation.sections, navigation.footer, toc.integrate, content.code.copy, search.highlight]
  palette:
    primary: blue grey
extra_css: [theme/manual.css]

hooks: [docs/theme/hooks.py]
markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight
  - pymdownx.superfences
plugins:
  - search:
      separator: '[\s,:!=\[\]()"`/]+|\.(?!\d)'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/theme/docstrings.py]
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
              warn_unknown_params: false  # one entry may describe several arguments
              warn_missing_types: false
            docstring_section_style: list
            heading_level: 3
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_symbol_type_heading: true
            filters: ["!^_"]

nav:
  - Home:
      - Overview: index.md
      - Changelog: changelog.md
      - Contributing: contributing.md
  - Tutorials:
      - tutorials/uncertainty.md
      - tutorials/experiment.md
      - tutorials/behaviour.md
      - tutorials/own-loop.md
  - How-to guides:
      - Experiments:
          - running.md
          - results.md
          - tuning.md
      - Your own problem or agent:
          - environments.md
          - extending.md
          - gradients.md
          - networks.md
      - Choices of people and animals:
          - fit.md
          - estimate.md
  - Reference:
      - api.md
      - Functions and classes:
          - reference/environments.md
          - reference/agents.md
          - reference/runs.md
          - reference/analysis.md
          - reference/behaviour.md
          - reference/parts.md
          - reference/numerics.md
      - Algorithms:
          - bcql.md
          - estimators.md
          - dyna-bcql.md
          - exploration.md
          - defaults.md
      - files.md
      - architecture.md
  - Results:
      - leaderboard.md
      - untuned.md
      - network-results.md
      - performance.md
      - checks.md
      - Papers reproduced:
          - antonov-dayan.md
          - fox.md
          - gershman.md
