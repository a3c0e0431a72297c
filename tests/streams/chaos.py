"""Runs in progress, and the faults that can be done to them."""

import random
import resource
import shutil
import signal
import time

from streams.programs import Broker
from tests.streams.feeds import any_change, applied
from tests.streams.rig import PATIENCE, assert_same, evaluate

DATA = "sim:demo:scale=0.5", "--protocol=all"
CRASH_POINTS = [
    "after sending to log",
    "after sending to dead",
    "after sending to runs",
    "before the state is written",
    "after the state is written",
    "before the bookmark is moved into place",
    "after the bookmark is moved into place",
    "after sending to partials",
]


class Chaos:
    """A slow sharded replay and a live feed. They stay mid-run until `finish` checks them."""

    def __init__(self, rig, seed=0, broker=None):
        self.rig, self.broker, self.random = rig, broker, random.Random(seed)
        self.workers = {}
        self.rounds = 0
        self.join("a")
        self.begin()

    def begin(self):
        self.rounds, self.began = self.rounds + 1, time.monotonic()
        self.replayed, self.live = f"replay{self.rounds}", f"live{self.rounds}"
        self.messages, self.bad = [], 0
        self.command = "replay", *DATA, f"--run={self.replayed}", "--shards=3"
        self.replay = self.rig.start(*self.command, "--rate=25")
        self.rig.run("runs", "create", self.live, "--shards=2")
        self.flow()

    def feed(self):
        with self.rig.session() as session:
            for _ in range(40):
                self.messages.append(any_change(self.random, len(self.messages)))
                session.send(self.live, self.messages[-1])
            self.bad += 1
            session.send(self.live, b"not json").get()

    def flow(self):
        """Wait until every shard has applied posts that were sent after this call."""
        self.feed()
        if self.replay.process.poll():  # It gives up on a broker that is away for a minute.
            self.kill_replay()
        with self.rig.session() as session:
            run = session.registry().runs.get(self.replayed)
        sent = run.steps if run else 0
        self.reach(self.live, len(self.messages))
        self.reach(self.replayed, sent + 1)
        for worker in self.workers.values():
            worker.check()

    def reach(self, name, position):
        report = self.rig.wait_for(name, lambda it: it["error"] or it["position"] >= position)
        assert not report["error"]

    def finish(self):
        self.replay.kill()
        self.rig.run(*self.command)
        self.feed()
        self.rig.run("runs", "end", self.live)
        assert_same(self.rig.watch(self.replayed), evaluate(*DATA))
        report = self.rig.watch(self.live)
        assert_same(report, applied(self.messages))
        assert report["rejected"] == self.bad

    def settle(self):
        for worker in self.workers.values():
            worker.wait(len(self.workers))

    def anyone(self):
        return self.random.choice(sorted(self.workers))

    def join(self, name=None):
        absent = sorted({"a", "b", "c"} - set(self.workers))
        name = name or self.random.choice(absent)
        self.workers[name] = self.rig.worker(name)

    def leave(self, name=None):
        assert self.workers.pop(name or self.anyone()).wait().stop() == 0

    def kill(self, name=None, meanwhile=lambda folder: None):
        name = name or self.anyone()
        self.feed()
        time.sleep(self.random.uniform(0, 1))
        worker = self.workers.pop(name)
        worker.kill()
        meanwhile(worker.folder)
        self.join(name)

    def wipe(self):
        self.kill(meanwhile=lambda folder: shutil.rmtree(folder, ignore_errors=True))

    def roll_back(self):
        """Put back a copy that was taken while the worker was frozen, as a snapshot would be."""
        name, copy = self.anyone(), self.rig.folder / "copy"
        worker = self.workers[name]
        self.settle()
        self.await_checkpoint(worker)
        worker.process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        shutil.copytree(worker.folder, copy)
        worker.process.send_signal(signal.SIGCONT)
        self.await_checkpoint(worker)

        def restore(folder):
            shutil.rmtree(folder)
            copy.rename(folder)

        self.kill(name, restore)

    def await_checkpoint(self, worker):
        metric = "tagreuse_checkpoint_seconds_count"
        before = worker.gauge(metric)
        self.flow()
        worker.wait_until(lambda: worker.gauge(metric) > before, PATIENCE)

    def pause(self, name=None):
        """Freeze a worker until the others have taken over, then let it go on unawares."""
        if len(self.workers) == 1:
            self.join()
        self.settle()
        name = name or self.anyone()
        self.feed()
        paused = self.workers.pop(name)
        paused.process.send_signal(signal.SIGSTOP)
        self.settle()
        self.flow()
        paused.process.send_signal(signal.SIGCONT)
        self.workers[name] = paused

    def crash(self, point=None):
        """A lone worker dies at one step. Any that it replaces are killed."""
        point, name = point or self.random.choice(CRASH_POINTS), self.anyone()
        for worker in self.workers.values():
            worker.kill()
        self.workers = {}
        self.crash_again(point, name)
        self.join(name)

    def crash_again(self, point, name):
        worker = self.rig.worker(name, "tests.streams.crashing_app", CRASH_AT=point)
        deadline = time.monotonic() + PATIENCE
        while worker.process.poll() is None:
            assert time.monotonic() < deadline, f"never got to: {point}"
            self.feed()
            time.sleep(0.5)
        assert worker.process.returncode == -signal.SIGKILL, worker.output

    def fill_disk(self):
        """The kernel refuses to let the worker's files grow."""
        name = self.anyone()
        worker = self.workers.pop(name).wait()
        limit = worker.log.stat().st_size + 4096  # Room for its last words.
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        deadline = time.monotonic() + PATIENCE
        while worker.process.poll() is None:
            assert time.monotonic() < deadline, "no write failed"
            self.feed()
            time.sleep(0.5)
        assert worker.process.returncode == 1
        assert "File too large" in worker.output.splitlines()[-1]
        self.join(name)

    def kill_broker(self):
        self.settle()
        self.feed()
        self.broker.kill()
        self.broker = self.rig.enter_context(Broker(self.broker.folder, self.broker.port))
        self.broker.wait()

    def kill_replay(self):
        self.replay.kill()
        self.replay = self.rig.start(*self.command, "--rate=25")

    def strike(self):
        """One random fault. Half the time the next one won't wait for the recovery."""
        faults = [self.kill, self.kill, self.wipe, self.roll_back, self.pause, self.crash]
        faults += [self.fill_disk, self.kill_replay]
        faults += [self.join] * 3 * (len(self.workers) < 3) + [self.leave] * (len(self.workers) > 1)
        faults += [self.kill_broker] * bool(self.broker)
        fault = self.random.choice(faults)
        if time.monotonic() - self.began > 240:  # The replay will soon run out.
            self.finish()
            self.begin()
        print(fault.__name__, flush=True)
        fault()
        if self.random.random() < 0.5:
            self.flow()
        return fault.__name__
