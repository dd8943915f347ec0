"""Which files are photos, and which are pictures that EMBR cannot read, by their names."""

import logging
from pathlib import PurePath

FORMAT_NAMES = "JPEG, PNG, TIFF, WebP, BMP, HEIC, AVIF, JPEG 2000 or Netpbm"
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".btf", ".webp", ".bmp"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
    *(".pgm", ".ppm", ".pbm", ".pnm"),
)

_UNSUPPORTED = {
    "a camera RAW file": "3fr arw cr2 cr3 crw dcr dng erf gpr iiq k25 kdc mef mos mrw nef nrw orf "
    "pef raf raw rw2 rwl sr2 srf srw x3f",
    "an image editor’s file": "psd psb xcf kra ora afphoto pdn",
    "a vector drawing": "svg svgz eps ai emf wmf",
    "a medical image": "dcm dicom ima nii nii.gz nrrd mha mhd",
    "a microscope’s or slide scanner’s file": "czi lsm lif nd2 oib oif oir vsi ims dm3 dm4 mrc "
    "svs ndpi scn mrxs bif qptiff",
    "a picture in a format": "jxl jxr wdp exr hdr pfm pam fits fts tga pcx dds ico icns qoi sgi "
    "ras xbm xpm dib apng bpg jls ecw sid ntf",
}
_KINDS = {f".{end}": kind for kind, ends in _UNSUPPORTED.items() for end in ends.split()}


def is_image_name(name: str) -> bool:
    """Whether a file of this name is a photo, and not hidden like macOS's ``._photo.jpg``."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def is_unsupported_name(name: str) -> bool:
    """Whether it is a picture that cannot be a photo, and so must be listed as left out."""
    return not name.startswith(".") and ((suffix := _suffix(name)) in _KINDS or suffix == ".gif")


def unsupported_message(path: PurePath | str) -> str:
    """What to tell the user of a file for which ``is_unsupported_name`` holds."""
    if (suffix := _suffix(str(path))) == ".gif":
        return f"{path} is a GIF. Open it as a video, or save it as PNG."
    return f"{path} is {_KINDS[suffix]} that EMBR cannot read. Save it as TIFF, PNG or JPEG."


def log_unsupported(path: PurePath | str) -> None:
    """For a caller that has no report of its own to list the file in."""
    logging.getLogger("embr").warning("Left out: %s", unsupported_message(path))


def _suffix(name: str) -> str:
    name = name.lower()
    return ".nii.gz" if name.endswith(".nii.gz") else name[name.rfind(".") :]
