"""Kombu's filesystem transport, made safe for several processes.

It creates a file and then writes it, so a reader can find it empty, which ends a worker. One lock closes the gap.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from kombu.transport import filesystem


def _locked(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(channel: filesystem.Channel, *args: Any, **kwargs: Any) -> Any:
        with FileLock(Path(channel.data_folder_in) / "lock"):
            return method(channel, *args, **kwargs)

    return call


class Channel(filesystem.Channel):
    _put = _locked(filesystem.Channel._put)
    _get = _locked(filesystem.Channel._get)
    _queue_bind = _locked(filesystem.Channel._queue_bind)
    get_table = _locked(filesystem.Channel.get_table)


class Transport(filesystem.Transport):
    Channel = Channel
