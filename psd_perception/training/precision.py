"""The number format to train in."""

import torch


def choose_precision(asked: str) -> str:
    """For "auto", the quickest that the hardware has. torch would emulate BF16, many times more slowly than FP32."""
    if asked != "auto":
        return asked
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
