"""Kernels that run on as many threads as PyTorch uses.

A kernel is a serial function, whose first argument says which `Thread` it is, and one parallel loop calls any of them
by address. Each kernel gets a prologue for that: called as the thread `_ALL`, it hands itself and its arguments to
the loop.

This rests on numba's internals. With ``parallel=True`` on each kernel instead, a step is at most 4% slower, but
compiling doubles the time of a new user's first ``train``, from 13 s to 26 s.
"""

import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial, wraps
from threading import Lock
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba.core import cgutils, compiler, compiler_machinery, lowering, typed_passes, types
from numba.core.types.containers import BaseTuple
from numba.extending import intrinsic
from numpy.typing import NDArray

from cocycle.ops.jit import compiled

Thread = tuple[int, int]
"""Its number, and how many there are."""

_ALL = -1
_LOOP = "cocycle_on_each_thread"
_SIGNATURE = types.none(types.int64, types.int64, types.int64)
_WORD = ir.IntType(64)
_TASK = ir.FunctionType(ir.VoidType(), [_WORD, _WORD])  # of a thread, and the address of what all threads share
_QUEUE = Lock()  # without OpenMP, as on macOS, numba aborts the process if two callers use its pool at once


def threaded(function: Callable[..., None]) -> Callable[..., None]:
    """Compile one thread's part of a job. Callers leave out the first argument."""
    kernel = compiled(function, pipeline_class=_Compiler)

    @wraps(function)
    def launch(*arguments: Any) -> None:
        _start()
        numba.set_num_threads(threads := thread_count())
        with _QUEUE if threads > 1 and numba.threading_layer() == "workqueue" else nullcontext():
            kernel((_ALL, threads), *arguments)

    return partial(function, (0, 1)) if numba.config.DISABLE_JIT else launch


def thread_count() -> int:
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def per_thread(like: NDArray[Any], *shape: int) -> NDArray[Any]:
    """Zeros of some shape for each thread, in which it makes its part of a sum."""
    return np.zeros((thread_count(), *shape), like.dtype)


@cache
def _start() -> Any:
    if sys.platform == "darwin" and "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
        # There numba's OpenMP would be a second copy beside PyTorch's, and two in one process can abort it.
        numba.config.THREADING_LAYER_PRIORITY = ["tbb", "workqueue", "omp"]
    wanted = torch.get_num_threads()
    numba.get_num_threads()  # starts numba's pool, which resets the OpenMP setting that it shares with PyTorch
    torch.set_num_threads(wanted)
    if hasattr(os, "register_at_fork"):  # OpenMP's threads do not survive a fork: numba would abort, and PyTorch hang
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))
    loop = compiled(_on_each_thread, parallel=True, no_cfunc_wrapper=False)
    callable_from_c: Any = types.CompileResultWAP(loop.get_compile_result(_SIGNATURE))
    binding.add_symbol(_LOOP, callable_from_c.address)
    return loop  # kept, or its code could be freed


def _on_each_thread(task: int, threads: int, shared: int) -> None:
    if threads == 1:  # as in a forked data loader, where OpenMP must not be entered
        _call(task, 0, shared)
    else:
        for thread in numba.prange(threads):
            _call(task, thread, shared)


@intrinsic
def _call(_: Any, task: Any, thread: Any, shared: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.call(builder.inttoptr(arguments[0], _TASK.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return _SIGNATURE, generate


class _WithPrologue(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        builder, kinds = self.builder, self.fndesc.argtypes
        thread, threads = cgutils.unpack_tuple(builder, self.fnargs[0])
        with builder.if_then(builder.icmp_signed("==", thread, _WORD(_ALL))):
            lent = self.context.get_arg_packer(kinds).as_arguments(builder, list(map(self._lent, kinds, self.fnargs)))
            outcome = self.function.args[: -len(lent)]  # where numba has a function put its result, or its error
            record = cgutils.make_anonymous_struct(builder, [self.function.ftype.return_type(0), *outcome, *lent])
            shared = cgutils.alloca_once_value(builder, record)
            task = self._task(shared.type, len(outcome))
            loop = cgutils.get_or_insert_function(self.module, ir.FunctionType(ir.VoidType(), [_WORD] * 3), _LOOP)
            builder.call(loop, [builder.ptrtoint(task, _WORD), threads, builder.ptrtoint(shared, _WORD)])
            builder.ret(builder.extract_value(builder.load(shared), 0))

    def _lent(self, kind: Any, value: Any) -> Any:
        """Arrays without their reference counts, over which the threads would contend."""
        if isinstance(kind, BaseTuple):
            parts = map(self._lent, kind, cgutils.unpack_tuple(self.builder, value))
            return self.context.make_tuple(self.builder, kind, list(parts))
        if isinstance(kind, types.Array):
            place = self.context.data_model_manager[kind].get_field_position("meminfo")
            return self.builder.insert_value(value, value.type.elements[place](None), place)
        return value

    def _task(self, pointer: Any, number_at: int) -> Any:
        """Calls the kernel as one thread, with the shared arguments, and leaves its status with them if it fails."""
        task = ir.Function(self.module, _TASK, self.module.get_unique_name("task"))
        task.linkage = "internal"
        builder = ir.IRBuilder(task.append_basic_block())
        shared = builder.inttoptr(task.args[1], pointer)
        _, *arguments = cgutils.unpack_tuple(builder, builder.load(shared))
        arguments[number_at] = task.args[0]
        status = builder.call(self.function, arguments, attrs=("noinline",))
        with builder.if_then(cgutils.is_not_null(builder, status)):
            builder.store(status, cgutils.gep_inbounds(builder, shared, 0, 0))
        builder.ret_void()
        return task


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "threaded_lowering", _WithPrologue


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        steps = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        steps.passes = [(_Lowering if step is typed_passes.NativeLowering else step, say) for step, say in steps.passes]
        steps.finalize()
        return [steps]
