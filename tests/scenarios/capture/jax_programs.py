"""Captures some JAX programs into the current folder. It needs a Python that has JAX."""

import unittest
from typing import Any

import podsim_capture

podsim_capture.use_fake_devices(16)
import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402
from jax.ad_checkpoint import checkpoint_name  # noqa: E402
from jax.sharding import Mesh, NamedSharding, PartitionSpec  # noqa: E402


def like(mesh: Any, shape: tuple[int, ...], *axes: str | None) -> Any:
    return jax.ShapeDtypeStruct(shape, jnp.bfloat16, sharding=NamedSharding(mesh, PartitionSpec(*axes)))


def training(devices: list[Any]) -> podsim_capture.Step:
    """Five layers of 1,024 x 1,024 under FSDP, with 256 rows on each device."""
    mesh = Mesh(np.array(devices), ("fsdp",))

    def loss(weights: Any, x: Any) -> Any:
        def layer(hidden: Any, weight: Any) -> tuple[Any, None]:
            return jax.lax.with_sharding_constraint(jnp.tanh(hidden @ weight), rows.sharding), None

        return jax.lax.scan(layer, x, weights)[0].astype(jnp.float32).sum()

    weights, rows = like(mesh, (5, 1024, 1024), None, "fsdp"), like(mesh, (256 * mesh.size, 1024), "fsdp")
    step = jax.jit(lambda w, x: w - jax.grad(loss)(w, x), donate_argnums=0, out_shardings=weights.sharding)
    return podsim_capture.Step(step, (weights, rows), mesh, 256 * mesh.size)


def assorted(x: Any, kernel: Any) -> Any:
    """Three trips from 2 to 5 of a dilated, grouped convolution, among ops that the corpus lacks."""

    def convolve(_: Any, image: Any) -> Any:
        layout = ("NWC", "WIO", "NWC")
        image = jax.lax.conv_general_dilated(
            image, kernel, (1,), "SAME", rhs_dilation=(2,), dimension_numbers=layout, feature_group_count=2
        )
        return jax.lax.with_sharding_constraint(image, NamedSharding(grid, PartitionSpec("a")))

    x = jax.lax.fori_loop(2, 5, convolve, x)
    x += jax.random.normal(jax.random.key(0), x.shape, x.dtype)
    x = jnp.cumsum(jnp.sort(jnp.roll(x, 1, axis=0), axis=1), axis=2)
    return jax.lax.top_k(x, 4)[0], jnp.argmax(x, axis=1), jnp.fft.fft(x.astype(jnp.float32)).real


def offloading(weights: Any, x: Any) -> Any:
    """Each layer's product waits on the host for the backward pass."""
    policy = jax.checkpoint_policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[], names_which_can_be_offloaded=["h"], offload_src="device", offload_dst="pinned_host"
    )
    layer = jax.checkpoint(lambda x, weight: (jnp.tanh(checkpoint_name(x @ weight, "h")), None), policy=policy)
    return jax.lax.scan(layer, x, weights)[0].sum()


podsim_capture.capture_sizes(training, [1, 4, 16], "training", chip="v5e")
grid = Mesh(np.array(jax.devices()[:8]).reshape(4, 2), ("a", "b"))
podsim_capture.capture(jax.jit(assorted), (like(grid, (8, 100, 64), "a"), like(grid, (3, 32, 64))), grid, "assorted")
stack = like(grid, (4, 512, 512)), like(grid, (1024, 512), "a")
podsim_capture.capture(jax.grad(offloading), stack, grid, "offloading")  # It need not be jitted.

for mesh, argument, complaint in [
    (grid.abstract_mesh, like(grid.abstract_mesh, (8,), "a"), "podsim.predict takes an AbstractMesh"),
    (grid, jax.ShapeDtypeStruct((8,), jnp.bfloat16), "size is 8, but the step's shardings span 1"),
    (Mesh(np.array(jax.devices()), ("a",)), like(grid, (8,), "a"), "size is 16, but the step's shardings span 8"),
]:
    with unittest.TestCase().assertRaisesRegex(ValueError, complaint):
        podsim_capture.capture(jnp.sin, (argument,), mesh, "refused")
