"""Writes zstd frames, for which Python has no module."""

BLOCK_SIZE = 128 * 1024
RAW, COMPRESSED = 0, 2


def block(kind: int, content: bytes, is_last: bool = False) -> bytes:
    return (len(content) << 3 | kind << 1 | is_last).to_bytes(3, "little") + content


def zstd_frame(data: bytes, window_bits: int = 17) -> bytes:
    """One block, stored as it is."""
    return start_of_frame(window_bits) + block(RAW, data, is_last=True)


def start_of_frame(window_bits: int) -> bytes:
    return b"\x28\xb5\x2f\xfd\x00" + bytes([(window_bits - 10) << 3])


def zstd_repeats(unit: bytes, megabytes: int) -> bytes:
    """`unit` over and over, at about 10,000 to 1. Each block is one match that reaches back."""
    offset, length = len(unit) + 3, BLOCK_SIZE // len(unit) * len(unit)
    offset_code, longest_code, its_base = offset.bit_length() - 1, 52, 65539
    no_literals_and_one_match = bytes([0, 1, 0b01010100, 0, offset_code, longest_code])
    bits = (offset << 16 | length - its_base).to_bytes(offset_code // 8 + 3, "little")
    match = block(COMPRESSED, no_literals_and_one_match + bits)
    return start_of_frame(17) + block(RAW, unit) + match * 8 * megabytes + block(RAW, b"", True)
