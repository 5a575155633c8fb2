"""A bad link between two network namespaces. It shapes packets itself, so it needs root but no netem."""

import ctypes
import fcntl
import os
import random
import select
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .processes import output_of

CLONE_NEWNET = 0x40000000
TUNSETIFF = 0x400454CA
IFF_TUN_WITHOUT_INFO = 0x1001
TCP, SYN, RST, ACK = 6, 0x02, 0x04, 0x10
LIBC = ctypes.CDLL(None, use_errno=True)


def require_success(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), "cannot change the network namespace; this part needs root")


@contextmanager
def namespace_restored() -> Iterator[None]:
    with Path("/proc/thread-self/ns/net").open("rb") as home:
        try:
            yield
        finally:
            require_success(LIBC.setns(home.fileno(), CLONE_NEWNET))


class Host:
    """A network namespace with one TUN device. It has no name, so it ends with the last process that uses it."""

    def __init__(self, address: str) -> None:
        self.address = address
        with namespace_restored():
            require_success(LIBC.unshare(CLONE_NEWNET))
            self._namespace = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            self.device = os.open("/dev/net/tun", os.O_RDWR)
            fcntl.ioctl(self.device, TUNSETIFF, struct.pack("16sH", b"wan", IFF_TUN_WITHOUT_INFO))
            output_of(["ip", "-batch", "-"], f"link set lo up\naddr add {address}/24 dev wan\nlink set wan up\n")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """The sockets and processes that this thread makes meanwhile are on this host."""
        with namespace_restored():
            require_success(LIBC.setns(self._namespace, CLONE_NEWNET))
            yield

    def close(self) -> None:
        os.close(self.device)
        os.close(self._namespace)


def checksum(data: bytes) -> bytes:
    total: int = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return struct.pack("!H", 0xFFFF - total % 0xFFFF)


def reset_for(packet: bytes) -> bytes:
    """What a router that has forgotten the connection answers to one of its packets."""
    addresses = packet[16:20] + packet[12:16]
    segment = packet[22:24] + packet[20:22] + packet[28:32] + struct.pack("!IBBH", 0, 5 << 4, RST, 0)
    segment += checksum(addresses + struct.pack("!HH", TCP, 20) + segment) + bytes(2)
    header = struct.pack("!BBHIBB", 0x45, 0, 40, 0, 64, TCP)
    return header + checksum(header + addresses) + addresses + segment


@dataclass(frozen=True)
class Shape:
    """Each direction has this rate and this loss. Times are in seconds."""

    bits_per_second: int
    round_trip: float
    loss: float
    # The longest wait in the queue before the bottleneck. A packet that would wait longer is dropped.
    queue: float
    # A cut resets every connection, and nothing passes while it lasts.
    cut_every: float
    cut_for: float


class Direction:
    def __init__(self, sender: Host, receiver: Host, shape: Shape) -> None:
        self.sender = sender
        self._receiver = receiver
        self._shape = shape
        self._dice = random.Random()
        self._busy_until = 0.0
        self._under_way: deque[tuple[float, bytes]] = deque()
        # The latest packet of each open connection, by its ports.
        self._connections: dict[bytes, bytes] = {}

    def take(self, now: float, is_cut: bool) -> None:
        packet = os.read(self.sender.device, 65536)
        if packet[0] != 0x45 or packet[9] != TCP or is_cut:
            return
        ports, flags = packet[20:24], packet[33]
        if not flags & SYN and ports not in self._connections:
            if flags & ACK and not flags & RST:
                os.write(self.sender.device, reset_for(packet))
            return
        self._connections[ports] = packet
        if self._busy_until > now + self._shape.queue:
            return
        self._busy_until = max(self._busy_until, now) + 8 * len(packet) / self._shape.bits_per_second
        if self._dice.random() >= self._shape.loss:
            self._under_way.append((self._busy_until + self._shape.round_trip / 2, packet))

    def deliver(self, now: float) -> float:
        """Returns how long there is nothing more to deliver."""
        while self._under_way and self._under_way[0][0] <= now:
            os.write(self._receiver.device, self._under_way.popleft()[1])
        return self._under_way[0][0] - now if self._under_way else float("inf")

    def cut(self) -> None:
        self._under_way.clear()
        for packet in self._connections.values():
            os.write(self.sender.device, reset_for(packet))
        self._connections.clear()


class ShapedLink:
    """It carries TCP over IPv4 between the hosts `near` and `far`."""

    def __init__(self, shape: Shape) -> None:
        self.near, self.far = Host("10.0.0.1"), Host("10.0.0.2")
        self.cuts = 0
        self._shape = shape
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._carry)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self.near.close()
        self.far.close()

    def _carry(self) -> None:
        directions = [Direction(self.near, self.far, self._shape), Direction(self.far, self.near, self._shape)]
        next_cut, cut_until = time.monotonic() + self._shape.cut_every, 0.0
        while not self._stop.is_set():
            now = time.monotonic()
            if now >= next_cut:
                self.cuts += 1
                next_cut, cut_until = next_cut + self._shape.cut_every, now + self._shape.cut_for
                for direction in directions:
                    direction.cut()
            pause = min(0.1, *(direction.deliver(now) for direction in directions))
            ready, _, _ = select.select([direction.sender.device for direction in directions], [], [], pause)
            for direction in directions:
                if direction.sender.device in ready:
                    direction.take(time.monotonic(), now < cut_until)
