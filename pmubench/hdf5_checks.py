"""What an HDF5 file from a stranger may hold, and which errors in reading one are the file's fault."""

from math import prod
from traceback import walk_tb

import h5py

from pmubench.errors import InputError

# A file's arrays may unpack to this many bytes, and to this many more for each byte of the file.
_FREE_BYTES, _MOST_EXPANSION = 2**26, 100
_OUR_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}


def check_self_contained(file: h5py.File) -> None:
    """Refuse a file that reaches outside itself, or claims far more than it holds. No array is read."""
    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    unpacked = 0
    for name, link in links.items():
        if not isinstance(link, h5py.HardLink) or h5py.h5o.get_info(file[name].id).rc > 1:
            raise _foreign(file, f"{name!r} is a link")
        if isinstance(dataset := file[name], h5py.Dataset):
            if dataset.is_virtual or dataset.external:
                raise _foreign(file, f"{name!r} takes its values from elsewhere")
            if dataset.dtype.hasobject or not _plainly_packed(dataset):
                raise _foreign(file, f"{name!r} is not a plain array")
            unpacked += max(prod(dataset.shape or ()), prod(dataset.chunks or ())) * dataset.dtype.itemsize
    if unpacked > _FREE_BYTES + _MOST_EXPANSION * file.id.get_filesize():
        raise _foreign(file, f"it claims {unpacked / 2**20:,.0f} MB of arrays, far more than it can hold")


def shows_damage(error: Exception) -> bool:
    """Whether HDF5 raised the error, or it is one of those that a missing or misshapen entry causes."""
    if isinstance(error, InputError | MemoryError):
        return False
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    from_hdf5 = any(module.startswith("h5py") for module in modules)
    return from_hdf5 or isinstance(error, LookupError | ValueError | TypeError | RecursionError)


def _plainly_packed(dataset: h5py.Dataset) -> bool:
    """Another filter would load a plug-in, and one applied twice can unpack without bound."""
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    return len(filters) == len(_OUR_FILTERS.intersection(filters))


def _foreign(file: h5py.File, reason: str) -> InputError:
    return InputError(f"{file.filename} is not as pmubench writes its files: {reason}. It was not read.")
