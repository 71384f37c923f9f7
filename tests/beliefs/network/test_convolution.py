import re

import jax
import numpy as np
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend.keys import seed_key


@pytest.mark.parametrize("normalise", [False, True])
def test_the_layers_are_convolutions(normalise):
    def activate(x):
        centred = x - x.mean(-1, keepdims=True)
        return np.maximum(centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) if normalise else x, 0)

    make = ju.Convolutional([(4, 3, 2), (5, 2, 1)], [6], normalise)
    network = make(ju.VectorSpaces((9, 8, 2), 3), 3, seed_key(0))
    image = x = np.random.default_rng(0).normal(size=(1, 9, 8, 2)).astype(np.float32)
    for kernel, (channels, side, stride) in zip(network.kernels, network.filters, strict=True):
        weights = kernel.weights[0].reshape(side, side, -1, channels)
        x = jax.lax.conv_general_dilated(
            x, weights, (stride, stride), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        x = activate(x + kernel.biases[0])
    assert x.any()
    (first, last), biases = network.dense.weights, network.dense.biases
    expected = (activate(x.ravel() @ first + biases[0]) @ last + biases[1]) * (0.1 if normalise else 1)
    np.testing.assert_allclose(jax.jit(lambda x: network(x))(image[0]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "strides"),
    [
        ((10, 10, 4), [1]),
        ((84, 84, 1), [2, 2, 2, 1]),
        ((10, 5), []),
        ((2, 9, 5), []),
        ((4, 84, 84), [2, 2, 2, 1]),
    ],
)
def test_images_get_convolutions_by_default(shape, strides):
    env = ju.with_features(ju.make_env("bimodal-chain"), np.ones((3, *shape)))
    filters = getattr(ju.make_agent("dqn", env).belief.network, "filters", ())
    assert [stride for _, _, stride in filters] == strides


@pytest.mark.slow
def test_an_agent_learns_from_images_and_loads_by_itself(tmp_path):
    images = np.stack([np.eye(4), np.eye(4)[::-1]])
    env = ju.with_features(ju.tabular_mdp([[[0, 1]], [[1, 0]]], [[1.0], [0.0]], discount=0.5), images)
    agent = ju.make_agent("dqn", env, network="conv", buffer_size=100)
    ju.TrainedAgent(agent, ju.rollout(agent, env, 0, 2000)[0]).save(tmp_path / "agent.npz")
    loaded = ju.load_agent(tmp_path / "agent.npz")
    np.testing.assert_allclose([loaded.values(x).mean[0] for x in images], [4 / 3, 2 / 3], atol=0.02)


def test_a_file_from_before_normalisation_keeps_its_values(tmp_path):
    image, path = np.arange(9.0).reshape(3, 3), tmp_path / "agent.npz"
    env = ju.with_features(ju.make_env("bimodal-chain"), [image] * 3)
    agent = ju.make_agent("dqn", env, network=ju.Convolutional(normalise=False), buffer_size=10)
    saved = ju.TrainedAgent(agent, jax.jit(agent.init)(seed_key(0)))
    saved.save(path)
    arrays = dict(np.load(path))
    header, count = re.subn(r', "(normalise|channels_first|num_envs)": \w+', "", arrays["header"].item())
    np.savez(path, **arrays | {"header": header})
    assert count == 3 and ju.load_agent(path).values(image).mean == saved.values(image).mean


@pytest.mark.parametrize(("shape", "message"), [((5,), "need images"), ((2, 5), "larger than its 2 x 5")])
def test_what_is_no_image_is_refused(shape, message):
    env = ju.with_features(ju.make_env("bimodal-chain"), np.ones((3, *shape)))
    with pytest.raises(ju.InputError, match=message):
        ju.make_agent("dqn", env, network="conv")


def test_bad_filters_are_refused():
    with pytest.raises(ju.InputError, match="channels, side, stride"):
        ju.Convolutional((16, 3, 1))


@pytest.mark.parametrize("shape", [(6, 6, 4), (21, 18, 1)])
def test_channels_may_come_first_or_last(shape):
    def values(images):
        env = ju.with_features(ju.make_env("bimodal-chain"), images)
        agent = ju.make_agent("dqn", env, buffer_size=10)
        return ju.TrainedAgent(agent, jax.jit(agent.init)(seed_key(0))).values(images[0]).mean

    images = np.random.default_rng(0).random((3, *shape))
    np.testing.assert_allclose(values(np.moveaxis(images, -1, 1)), values(images), atol=1e-5)
