"""A recommender that logs its propensities, takes late rewards and survives a crash.

    RECOMMENDER_DIR=state uvicorn --factory examples.recommender:create_app

The SQLite log is the truth, and the policy is a cache of it. Each reward is committed with the
next serial number before it is acknowledged, and the policy learns rewards in that order. So the
`count` of any checkpoint says where in the log to go on from, and a checkpoint may be stale or
lost. Decisions wait for their rewards on disk, so memory stays constant.
"""

import json
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import eluder
from fastapi import Body, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import Field

ITEMS = ["news", "sport", "film"]
DIM = 3
EXPLORE = 0.05  # Every item keeps a chance, so that the log can evaluate any other policy.
CHECKPOINT_EVERY = 100

# These bounds keep out of the log whatever the policy would refuse to learn.
Feature = Annotated[float, Field(ge=-1e3, le=1e3)]
Context = Annotated[list[Feature], Body(embed=True, min_length=DIM, max_length=DIM)]
Reward = Annotated[float, Body(embed=True, ge=0, le=1)]

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS decisions (
    id TEXT PRIMARY KEY, time REAL, context TEXT, item TEXT, propensity REAL,
    reward REAL, serial INTEGER UNIQUE
);
"""
LAST_SERIAL = "SELECT coalesce(max(serial), 0) FROM decisions"


class Recommender:
    """A policy and its log. FastAPI calls the public methods from many threads."""

    def __init__(self, folder: Path, seed: int | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.lock, self.checkpoint = threading.Lock(), folder / "policy.eluder"
        self.policy: eluder.PerArm[str] = eluder.PerArm(eluder.LinTS(DIM), ITEMS, seed=seed)
        if self.checkpoint.exists():
            self.policy = eluder.load(self.checkpoint)
        for item in ITEMS:
            self._admit(item)
        # With no isolation level, each statement commits before it returns.
        self.log = sqlite3.connect(folder / "log.db", isolation_level=None, check_same_thread=False)
        self.log.executescript(SCHEMA)
        if self.policy.count > self.log.execute(LAST_SERIAL).fetchone()[0]:
            self.log.close()
            raise RuntimeError(f"{self.checkpoint} is ahead of the log: restore one or remove it")
        self._catch_up()

    def recommend(self, context: Context) -> dict[str, str | float]:
        """Choose an item, and return it with the id under which to report its reward."""
        with self.lock:
            item, propensity = self.policy.decide(context, available=ITEMS, explore=EXPLORE)
            decision_id = uuid.uuid4().hex
            row = decision_id, time.time(), json.dumps(context), item, propensity
            self.log.execute("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, NULL, NULL)", row)
        return {"id": decision_id, "item": item, "propensity": propensity}

    def reward(self, decision_id: str, reward: Reward) -> dict[str, bool]:
        """Record a decision's reward: the first one counts. Report misses too, as 0."""
        with self.lock:
            is_new = self.log.execute(
                f"UPDATE decisions SET reward = ?, serial = ({LAST_SERIAL}) + 1"
                " WHERE id = ? AND serial IS NULL",
                (reward, decision_id),
            ).rowcount
            query = "SELECT reward FROM decisions WHERE id = ?"
            if (logged := self.log.execute(query, (decision_id,)).fetchone()) is None:
                raise HTTPException(404, "no decision has this id")
            if logged[0] != reward:
                raise HTTPException(409, f"this decision already has the reward {logged[0]}")
            self._catch_up()
            if is_new and self.policy.count % CHECKPOINT_EVERY == 0:
                self.policy.save(self.checkpoint)
        return {"repeated": not is_new}

    def model(self) -> dict[str, int | dict[str, list[float]]]:
        """Return the number of rewards learnt, and each item's coefficients."""
        with self.lock:
            theta = dict(zip(self.policy.arms, self.policy.theta.tolist(), strict=True))
            return {"rewards": self.policy.count, "theta": theta}

    def close(self) -> None:
        """Checkpoint, which makes the next start quick."""
        with self.lock:
            self.log.close()
            self.policy.save(self.checkpoint)

    def _catch_up(self) -> None:
        query = "SELECT item, context, reward FROM decisions WHERE serial > ? ORDER BY serial"
        for item, context, reward in self.log.execute(query, (self.policy.count,)):
            self._admit(item)  # It may have left ITEMS since it was shown.
            self.policy.update(item, json.loads(context), reward)

    def _admit(self, item: str) -> None:
        if item not in self.policy.arms:
            self.policy.add_arm(item)


def create_app(folder: Path | None = None, seed: int | None = None) -> FastAPI:
    """Return the service, with its state in `folder` or in $RECOMMENDER_DIR. Run one worker."""
    recommender = Recommender(folder or Path(os.environ.get("RECOMMENDER_DIR", "state")), seed)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        recommender.close()

    app = FastAPI(title="Recommender", lifespan=lifespan)
    app.post("/decisions")(recommender.recommend)
    app.put("/decisions/{decision_id}/reward")(recommender.reward)
    app.get("/model")(recommender.model)

    # FastAPI's own handler echoes the input, which fails for NaN.
    @app.exception_handler(RequestValidationError)
    def refuse(_: Request, error: RequestValidationError) -> JSONResponse:
        detail = [{"loc": each["loc"], "msg": each["msg"]} for each in error.errors()]
        return JSONResponse({"detail": detail}, 422)

    return app
