import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_source_keeps_to_syntax_that_gpu_images_with_python_3_12_run():
    for folder in ("jaxrl_uncertainty", "experiments", "tests"):
        for path in (ROOT / folder).rglob("*.py"):
            ast.parse(path.read_text("utf-8"), path, feature_version=(3, 12))
