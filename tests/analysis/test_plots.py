import numpy as np
import xarray as xr

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.agents import AGENTS
from jaxrl_uncertainty.analysis.style import AGENT_COLOURS


def test_every_agent_keeps_a_colour_of_its_own():
    assert set(AGENTS) <= set(AGENT_COLOURS) and len(set(AGENT_COLOURS.values())) == len(AGENT_COLOURS)
    styles = ju.agent_styles(["mine", "dyna-bcql", "eql-x2", *(f"bcql num_atoms={n}" for n in range(9))])
    assert [styles[x]["color"] for x in ("dyna-bcql", "eql-x2")] == [
        AGENT_COLOURS[x] for x in ("dyna-bcql", "eql")
    ]
    assert len({tuple(style.values()) for style in styles.values()}) == len(styles)


def test_the_exploration_figure_splits_reward_in_halves_and_keeps_labels_as_text(tmp_path):
    labels = [r"$\bad{$", "_private"]
    reward = np.random.default_rng(0).random((2, 5, 3)).cumsum(-1)
    curve = xr.DataArray(reward, {"agent": labels, "seed": range(5), "step": [0, 10, 20]})
    totals = dict.fromkeys(["total_reward", "optimal_episode_share"], curve.sel(step=20, drop=True))
    results = xr.Dataset({"cumulative_reward": curve, "reward_to_go": curve, **totals}, attrs={"env": "$x^$"})
    figure = ju.plot_exploration(results)
    halves = np.stack([reward[1, :, 1], reward[1, :, 2] - reward[1, :, 1]], 1)
    np.testing.assert_allclose(figure.axes[2].collections[1].get_offsets(), halves)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == labels
    ju.save_figure(figure, tmp_path / "v1.5.png")
    assert sorted(path.read_bytes()[:4] for path in tmp_path.iterdir()) == [b"%PDF", b"\x89PNG"]
