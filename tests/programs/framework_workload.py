"""Runs a short, deterministic computation in the framework that argv[1] names, and prints the result."""

import contextlib
import sys


def run_torch():
    import torch

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    layers = [torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(8 * 14 * 14, 4)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    data = torch.utils.data.TensorDataset(torch.randn(256, 3, 16, 16), torch.randint(4, (256,)))
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
    for images, labels in torch.utils.data.DataLoader(data, batch_size=16, num_workers=2, pin_memory=True):
        loss = torch.nn.functional.cross_entropy(model(images.cuda(non_blocking=True)), labels.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    square = torch.randn(64, 64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = square * 2
    graph.replay()
    others = torch.fft.fft(doubled).real.sum() + torch.linalg.inv(square).sum() + (square.to_sparse() @ square).sum()
    compiled = torch.compile(lambda x: x.sin() * 2 + x)(square).sum() if "compile" in sys.argv else 0
    return float(compiled), loss.item(), round(others.item(), 1), square.cpu().is_pinned()


def run_nccl():
    import torch
    import torch.distributed

    torch.manual_seed(0)
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    layer = torch.nn.TransformerEncoderLayer(64, 4, batch_first=True).cuda()
    with torch.autocast("cuda", torch.bfloat16):
        total = torch.nn.parallel.DistributedDataParallel(layer)(torch.randn(8, 32, 64, device="cuda")).square().sum()
    total.backward()
    torch.distributed.destroy_process_group()
    return total.item()


def run_jax():
    import jax
    import jax.numpy as jnp

    assert jax.default_backend() == "gpu"
    inputs = jax.random.normal(jax.random.key(0), (256, 32))
    step = jax.jit(
        lambda weights: weights - 0.1 * jax.grad(lambda w: jnp.mean((jnp.tanh(inputs @ w) - 0.5) ** 2))(weights)
    )
    weights = jnp.ones((32, 8))
    for _ in range(50):
        weights = step(weights)
    return round(float(weights.sum()), 2), round(float(jnp.linalg.norm(jnp.fft.fft(inputs))), 1)


def run_cupy():
    import cupy

    cupy.random.seed(0)
    values = cupy.random.rand(256, 256)
    with contextlib.suppress(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(1 << 42, dtype=cupy.uint8)
    for _ in range(20):
        values = cupy.cos(values @ values.T / 256) + cupy.fft.fft(values).real / 1000
    return float(values.sum()), float(cupy.sort(values.ravel())[100])


print(globals()[f"run_{sys.argv[1]}"]())
