import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from phasegate_jax.fusion import fuse, fused_loop, in_blocks

RNG = np.random.default_rng(0)
jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 3})


def mixed(matrix, vector, count):
    solved = matrix.T @ jnp.tanh(vector) + jnp.concatenate([vector[::-1][:2], jnp.ones(1)])
    chosen = jnp.where(solved > 0, jnp.exp(-solved), jnp.clip(solved, -0.5, 0))
    return {
        "sum": jnp.sum(jnp.outer(chosen, vector) * np.eye(3)),
        "any": jnp.any(vector > 0.5) & (count > 2),
        "count": count + 1,
        "same": vector,
        "constant": jnp.sqrt(jnp.ones(2) / 3),
        "batched": jnp.einsum("ij,ik->ijk", matrix, matrix).max(axis=1),
    }


def assert_same(got, expected, tolerance=1e-5):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("batch", [(), (1,), (37,), (3, 16)])
@pytest.mark.parametrize("double", [False, True])
def test_fused_function_equals_plain_one(batch, double):
    with jax.enable_x64(double):
        args = (
            RNG.normal(size=(*batch, 3, 3)),
            RNG.normal(size=(*batch, 3)),
            RNG.integers(5, size=batch),
        )
        args, fast, plain = jax.tree.map(jnp.asarray, args), fuse(mixed), mixed
        for _ in batch:
            fast, plain = jax.vmap(fast), jax.vmap(plain)
        assert_same(jit(fast)(*args), jit(plain)(*args), 1e-12 if double else 1e-5)


def test_arguments_may_be_shared_or_batched_on_any_axis():
    args = (
        jnp.asarray(RNG.normal(size=(3, 3))),
        jnp.asarray(RNG.normal(size=(3, 20))),
        jnp.int32(3),
    )
    axes = (None, 1, None)
    assert_same(jax.vmap(fuse(mixed), axes)(*args), jax.vmap(mixed, axes)(*args))


def test_a_graph_too_wide_and_long_for_one_kernel():
    weights = RNG.normal(size=(3, 8, 300)).astype(np.float32) / 6

    def wide(x):
        for weight in weights:
            x = weight @ jnp.tanh(x @ weight) / 3
        return x, x @ weights[0]

    x = jnp.asarray(RNG.normal(size=(20, 8)))
    assert_same(jit(jax.vmap(fuse(wide)))(x), jax.vmap(wide)(x))


@pytest.mark.parametrize("length", [1, 2, 16, 17, 50])
def test_a_vector_of_any_length_is_unpacked_in_order(length):
    numbers = RNG.normal(size=(48, length)).astype(np.float32)
    numbers[3, 0] = np.nan
    vectors = (numbers, numbers > 0, np.arange(48 * length, dtype=np.int32).reshape(48, -1))
    flipped = jit(jax.vmap(fuse(lambda *xs: [x[::-1] for x in xs])))(*vectors)
    assert_same(flipped, [x[:, ::-1] for x in vectors], 0)


@pytest.mark.parametrize("kind", [jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit])
def test_a_batch_may_be_sharded(kind):
    def scaled(x):
        return jnp.concatenate([jnp.ones(1), x * x[0]])

    plain, mesh = jnp.asarray(RNG.normal(size=(32, 20))), jax.make_mesh((2,), ("x",), (kind,))
    sharded = jax.device_put(plain, jax.NamedSharding(mesh, jax.P("x")))
    assert_same(jit(jax.vmap(fuse(scaled)))(sharded), jax.vmap(scaled)(plain))


def test_sine_and_cosine_match_libm():
    angles = np.linspace(-20, 20, 4001, dtype=np.float32)
    sine, cosine = jax.vmap(fuse(lambda x: (jnp.sin(x), jnp.cos(x))))(angles)
    np.testing.assert_allclose(sine, np.sin(angles.astype(float)), atol=2e-6)
    np.testing.assert_allclose(cosine, np.cos(angles.astype(float)), atol=2e-6)


def test_loop_applies_its_step_count_times():
    grow = fused_loop(lambda x, rate: x * rate, 10)
    got = jax.vmap(grow)(jnp.ones((4, 2)), jnp.arange(4.0))
    np.testing.assert_array_equal(got, np.arange(4.0)[:, None] ** 10 * np.ones(2))


@pytest.mark.parametrize("size", [1, 15, 64, 100])
def test_blocks_give_the_results_of_one_batch(size):
    args = (RNG.normal(size=(size, 3, 3)), RNG.normal(size=(size, 3)), 3)
    args, axes = jax.tree.map(jnp.asarray, args), (0, 0, None)
    assert_same(jax.vmap(in_blocks(mixed, 48), axes)(*args), jax.vmap(mixed, axes)(*args))


def test_unsupported_operation_is_named():
    with pytest.raises(NotImplementedError, match="sort"):
        fuse(jnp.sort)(jnp.ones(3))


def test_derivatives_of_fused_code_equal_those_of_the_plain_code():
    def total(function):
        def summed(matrix, vector):
            result = jax.vmap(function)(matrix, vector, jnp.arange(20))
            return result["sum"].sum() + jnp.sin(result["batched"]).sum() + result["same"].sum()

        return summed

    args = jax.tree.map(jnp.asarray, (RNG.normal(size=(20, 3, 3)), RNG.normal(size=(20, 3))))
    fast, plain = total(in_blocks(fuse(mixed), 16)), total(mixed)
    assert_same(*(jit(jax.grad(f, (0, 1)))(*args) for f in (fast, plain)), 1e-4)
    assert_same(*(jax.jvp(f, args, args) for f in (fast, plain)), 1e-4)
