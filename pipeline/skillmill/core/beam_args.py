"""Which of Beam's options a settings file may hold.

Such a file comes with a cloned repository, and is read unasked. Many of Beam's options name code:
a runner's class, a module, a `setup.py`, a command, a jar, an image. Beam also reads an option from
any prefix of its name, so only a list of what is allowed can keep them out.
"""

from collections.abc import Sequence

from skillmill.core.errors import UsageError

_RUNNERS = ("direct", "fnapi", "dask", "dataflow")
_PLAIN_TEXT = """
aws_region_name dask_npartitions dask_partition_size direct_num_workers direct_running_mode
disk_size_gb job_name labels machine_type max_num_workers network no_use_public_ips num_workers
project region s3_endpoint_url s3_region_name service_account_email staging_location subnetwork
temp_location worker_machine_type worker_region worker_zone
"""
_PLAIN = {f"--{name}" for name in _PLAIN_TEXT.split()}


def check_written(words: Sequence[str]) -> None:
    """Refuse any option that is not known to be plain data. The message quotes no value."""
    for word in words:
        option, _, value = word.partition("=")
        if not option.startswith("--") or " " in option:
            raise UsageError('each of beam_args is written "--name=value"')
        is_runner = option == "--runner" and value.lower().removesuffix("runner") in _RUNNERS
        if not is_runner and option not in _PLAIN:
            what = "this --runner" if option == "--runner" and value else option
            raise UsageError(
                f"a settings file never names code to run, so beam_args cannot hold {what}: "
                "give it on the command line, after --"
            )
