"""Setting up a process before JAX starts. Importing this module does not load JAX."""

from sarjax._backend import heap, process
from sarjax.errors import InputError


def tune_process() -> None:
    """Cache compiled programs on disk and, without an accelerator, tune XLA and the allocator.

    Call it before JAX first computes anything. JAX's settings in the environment are kept.
    The command line calls it; importing sarjax never does.

    Example:
        >>> import sarjax
        >>> sarjax.tune_process()
    """
    process.collect_less_often()
    process.cache_compilations()
    if process.runs_on_cpu():
        process.choose_flags()
        heap.tune()


def join_hosts(coordinator: str, processes: int, rank: int) -> None:
    """Makes this process one of several. Call it before JAX first computes anything.

    Args:
        coordinator: HOST:PORT, where process 0 listens, and on no other address.
        processes: How many train together.
        rank: This one's number, from 0.

    Example:
        >>> import sarjax
        >>> sarjax.join_hosts("localhost:7000", processes=2, rank=2)
        Traceback (most recent call last):
        sarjax.errors.InputError: The rank is 2. Give 0 to 1, one for each process.
    """
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"The coordinator is {coordinator!r}. Give HOST:PORT, as 10.0.0.1:7000.")
    if not 0 <= rank < processes:
        raise InputError(f"The rank is {rank}. Give 0 to {processes - 1}, one for each process.")
    import jax  # Here, so that importing this module stays instant.

    jax.distributed.initialize(
        coordinator,
        processes,
        rank,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
    )
