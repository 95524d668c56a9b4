"""One asset's readings in, its rows out. No sockets, disks or clocks."""

from streamer.align.aligner import Aligner
from streamer.align.record import AlignerRecord
from streamer.align.rows import FAR, IDLE, LEAP, Motion, Rows, joined

__all__ = ["FAR", "IDLE", "LEAP", "Aligner", "AlignerRecord", "Motion", "Rows", "joined"]
