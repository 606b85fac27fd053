"""Which kinds of record the lists leave out."""

from killgate.engine.records.kinds import BOOKKEEPING as BOOKKEEPING
