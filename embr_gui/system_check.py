"""Why Qt cannot start, in words that say what to do."""

import ctypes
import os
import sys

# What Qt and its X11 plugin link to but do not bring: (Debian's package, Fedora's).
_PACKAGES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libfreetype.so.6": ("libfreetype6", "freetype"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libX11.so.6": ("libx11-6", "libX11"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render.so.0": ("libxcb-render0", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-shm.so.0": ("libxcb-shm0", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxcb-xkb.so.1": ("libxcb-xkb1", "libxcb"),
}


def explain_failure(qt_message: str) -> str:
    """Name the missing packages, or the missing display, or else pass on what Qt said."""
    causes = []
    if sys.platform == "linux":
        if missing := [name for name in _PACKAGES if not _loads(name)]:
            debian, fedora = (
                " ".join(dict.fromkeys(packages))
                for packages in zip(*(_PACKAGES[name] for name in missing), strict=True)
            )
            causes.append(
                f"Qt needs system libraries that are missing: {', '.join(missing)}.\n"
                f"  Debian, Ubuntu:  sudo apt install {debian}\n"
                f"  Fedora:          sudo dnf install {fedora}"
            )
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            causes.append(
                "There is no display: neither DISPLAY nor WAYLAND_DISPLAY is set. Start it from a "
                "desktop or over `ssh -X`. The `embr` command needs no display."
            )
    return "\n".join(["embr-gui cannot open a window.", *(causes or [qt_message])])


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
