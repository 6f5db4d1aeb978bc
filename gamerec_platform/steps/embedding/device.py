"""Choose the device that embeds. A GPU is trusted only once it has run a kernel."""

from functools import cache
from typing import Literal, NamedTuple

from gamerec_platform.model.errors import UsageError
from gamerec_platform.model.settings import Processor


class Device(NamedTuple):
    kind: Literal["cpu", "cuda"]
    in_words: str


@cache
def choose_device(wanted: Processor) -> Device:
    """Return the device that the setting leads to on this machine. A GPU that is demanded and fails is refused."""
    if wanted == "cpu":
        return Device("cpu", "the CPU, as compute.device says")
    import torch

    if not (fault := kernel_fault("cuda")):
        return Device("cuda", f"the GPU ({torch.cuda.get_device_name()})")
    cause = f"torch {torch.__version__} cannot use a GPU ({fault})"
    if wanted == "cuda":
        raise UsageError(f'compute.device is "cuda", but {cause}. "auto" would use the CPU')
    return Device("cpu", f"the CPU, since {cause}")


def kernel_fault(device: str) -> str | None:
    """Return why the device cannot run a model, or None.

    `torch.cuda.is_available()` is true even for a GPU that this build has no kernels for. A convolution and a
    product of matrices are tried, since each comes from a library of its own.
    """
    import torch

    try:
        ones = torch.ones(1, 1, 8, 8, dtype=torch.float16, device=device)
        patches = torch.nn.functional.conv2d(ones, ones[..., :2, :2], stride=2)
        corner = (patches @ patches)[0, 0, 0, 0].item()  # Reading the result waits for the kernels.
    except Exception as error:  # A missing build, driver, kernel or library each raise their own kind.
        return str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
    return None if corner == 64 else f"a test kernel gave {corner} in place of 64"
