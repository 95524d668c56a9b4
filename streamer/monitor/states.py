"""The life of an asset.

Three things happen to an asset independently: its rows are worked on, its feed comes and goes, and an operator may put
it on the shelf. So it is always in three states at once, one from each group below. A trigger is offered to all three,
and moves those that list it in `TRANSITIONS`. Nothing else changes a state.

The user sees one word. That is the first of the three states in `PRECEDENCE`; for `WORKING`, the model says whether it
is `warming`, `provisional` or `scoring`.
"""

from enum import Enum, auto

from streamer.records import State


class AssetState(Enum):
    # Its work
    WAITING = auto()  # for its first row
    WORKING = auto()  # rows are scored or learned
    STOPPED = auto()  # rows are passed over: the machine is stopped or settling, or they date from a shelf
    FAILED = auto()  # by an internal error, until rows go through again
    # Its feed
    HEARD = auto()
    SILENT = auto()
    WITHDRAWN = auto()  # it only stood in for assets not yet known
    FORGOTTEN = auto()  # it goes once the rows before the command are through
    # Its shelf
    UNSHELVED = auto()
    SHELVED = auto()
    EXPIRED = auto()  # rows from the time on the shelf may still come


class Trigger(Enum):
    ROWS = auto()
    STOP = auto()
    ERROR = auto()
    HEAR = auto()
    QUIET = auto()
    WITHDRAW = auto()
    FORGET = auto()
    SHELVE = auto()
    EXPIRE = auto()
    PASS_SHELF = auto()  # a row from after it


_S, _T = AssetState, Trigger
TRANSITIONS: dict[AssetState, dict[Trigger, AssetState]] = {
    _S.WAITING: {_T.ROWS: _S.WORKING, _T.STOP: _S.STOPPED, _T.ERROR: _S.FAILED},
    _S.WORKING: {_T.STOP: _S.STOPPED, _T.ERROR: _S.FAILED},
    _S.STOPPED: {_T.ROWS: _S.WORKING, _T.ERROR: _S.FAILED},
    _S.FAILED: {_T.ROWS: _S.WORKING, _T.STOP: _S.STOPPED},
    #
    _S.HEARD: {_T.QUIET: _S.SILENT, _T.WITHDRAW: _S.WITHDRAWN, _T.FORGET: _S.FORGOTTEN},
    _S.SILENT: {_T.HEAR: _S.HEARD},
    _S.WITHDRAWN: {_T.HEAR: _S.HEARD, _T.QUIET: _S.SILENT, _T.FORGET: _S.FORGOTTEN},
    _S.FORGOTTEN: {_T.HEAR: _S.HEARD, _T.QUIET: _S.SILENT},
    #
    _S.UNSHELVED: {_T.SHELVE: _S.SHELVED},
    _S.SHELVED: {_T.EXPIRE: _S.EXPIRED},
    _S.EXPIRED: {_T.SHELVE: _S.SHELVED, _T.PASS_SHELF: _S.UNSHELVED},
}
PRECEDENCE: dict[AssetState, State] = {
    _S.FAILED: "failed",
    _S.SHELVED: "paused",
    _S.SILENT: "silent",
    _S.WAITING: "waiting",
    _S.STOPPED: "paused",
    _S.WORKING: "scoring",
}
