"""stanli models that any thread can use.

stanli 0.24 creates Stan's thread-local autodiff stack only in the thread that loads its shared
library, and a gradient in any other thread is a segmentation fault. Every other thread therefore
leases a service thread that has loaded a private copy of the library. A lease ends with its
thread, so there are only as many copies as threads that use stanli at the same time.
"""

import functools
import importlib.util
import os
import shutil
import sys
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any

# If the user's program imported stanli first, it most likely did so in the main thread.
_LOADING_THREAD = threading.main_thread() if "stanli" in sys.modules else threading.current_thread()

import stanli  # noqa: E402


class _ServiceThread:
    """A daemon thread. A `ThreadPoolExecutor` refuses work once the main thread has ended."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        threading.Thread(target=self._serve, name="stanli", daemon=True).start()
        self.library: ModuleType = self.call(_load_library_copy)

    def call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        future: Future[Any] = Future()
        self._tasks.put((future, functools.partial(function, *arguments, **keywords)))
        return future.result()

    def _serve(self) -> None:
        while True:
            future, task = self._tasks.get()
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
            del future, task


class _Lease:
    def __init__(self) -> None:
        try:
            self.service = _idle_services.pop()
        except IndexError:
            self.service = _ServiceThread()
        weakref.finalize(self, _idle_services.append, self.service)


class _ModelProxy:
    """Runs each method of a `stanli.Model` in its service thread."""

    def __init__(self, service: _ServiceThread, arguments: dict[str, Any]) -> None:
        self._service, self._model = service, service.call(service.library.Model, **arguments)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._model, name)
        return functools.partial(self._service.call, value) if callable(value) else value


_idle_services: list[_ServiceThread] = []
_local = threading.local()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_services.clear)


def create_model(**arguments: Any) -> Any:
    """Return a `stanli.Model`, or its proxy, for use in the calling thread."""
    thread = threading.current_thread()
    if thread is _LOADING_THREAD:
        return stanli.Model(**arguments)
    if thread is threading.main_thread():  # only there does stanli stop on Ctrl-C
        return _load_main_library().Model(**arguments)
    if not hasattr(_local, "lease"):
        _local.lease = _Lease()
    return _ModelProxy(_local.lease.service, arguments)


def _load_library_copy() -> ModuleType:
    """Import stanli again from another path, since the loader opens each path only once."""
    with tempfile.TemporaryDirectory(prefix="irtformula-", ignore_cleanup_errors=True) as directory:
        package = shutil.copytree(Path(stanli.__file__).parent, Path(directory, "stanli"))
        name = f"_stanli_{uuid.uuid4().hex}"
        spec = importlib.util.spec_from_file_location(name, package / "__init__.py")
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


_load_main_library = functools.cache(_load_library_copy)
