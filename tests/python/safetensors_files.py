"""Safetensors without its package, which Debian lacks."""

import json
import struct

import torch


def read_safetensors(path):
    content = path.read_bytes()
    (length,) = struct.unpack("<Q", content[:8])
    arrays = {}
    for name, entry in json.loads(content[8 : 8 + length]).items():
        if name != "__metadata__":
            first, end = (8 + length + offset for offset in entry["data_offsets"])
            dtype = {"F32": torch.float32, "BF16": torch.bfloat16}[entry["dtype"]]
            arrays[name] = torch.frombuffer(bytearray(content[first:end]), dtype=dtype).view(entry["shape"])
    return arrays


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        values = struct.pack(f"<{tensor.numel()}f", *tensor.flatten().tolist())
        header[name] = {"dtype": "F32", "shape": [*tensor.shape], "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
