"""The SRE watch: it reads the signals, repairs what is in breach, and does the recurring work.

Start with watch.py, the loop of the background process, or with single_pass.py, which does the
same work once for `killgate health`. From there:

- Measuring: probes.py, signals.py and reports.py produce the readings.
- Responding: health_check.py sounds alarms, repair_plans.py chooses repairs, repairs.py runs them.
- Recurring work: tasks.py, dead_man.py, flag_repair.py, halt_findings.py and pause_notices.py.
- Routines: routine_alarms.py, which holds their runs against timetable.py and downtime.py.
- Running it all: scheduler.py, probe_runner.py, background.py, outage.py and log.py.
"""
