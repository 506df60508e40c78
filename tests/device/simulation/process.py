"""A process that has the simulated GPU, for callers that must not have it."""

import functools
import multiprocessing
import runpy
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

from simulation import install


@contextmanager
def simulated_process():
    """Gives `call(function, *args, **kwargs)`, for functions at the top level of any file."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start) as pool:

        def call(function, *args, **kwargs):
            # By its file, since a test module cannot be imported by name.
            file = function.__code__.co_filename
            return pool.submit(_call, file, function.__name__, args, kwargs).result()

        yield call


def _start():
    warnings.simplefilter("ignore")
    install()


def _call(file, name, args, kwargs):
    return _names_in(file)[name](*args, **kwargs)


_names_in = functools.cache(runpy.run_path)
