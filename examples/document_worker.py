"""Works on the documents of documents.sql. Run as many copies as you like: the database keeps to the limits."""

import os
import time

import psycopg
from psycopg.types.json import Jsonb

CLAIM = (
    "select task_id, token, input, idempotency_key from wf_claim_tasks('documents', %s)"
)
COMPLETE = "select wf_complete_task(%s, %s, %s)"
FAIL = "select wf_fail_task(%s, %s, %s, code => 'unreadable')"


def ask_provider(step: str, text: str, request_id: str) -> str:
    """Stands in for an API, which would take request_id as its idempotency key."""
    time.sleep(0.05)
    if not text:
        raise ValueError(f"request {request_id} has no text")
    return text.split(".")[0] if step == "summarize" else text.strip()


with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as db:
    while True:
        task = db.execute(CLAIM, (f"documents-{os.getpid()}",)).fetchone()
        if task is None:
            # Nothing is ready, or no limit has room.
            time.sleep(0.1)
            continue
        task_id, token, request, request_id = task
        try:
            text = ask_provider(request["step"], request["text"], str(request_id))
        except ValueError as refusal:
            db.execute(FAIL, (task_id, str(refusal), token))
        else:
            db.execute(COMPLETE, (task_id, Jsonb({"text": text}), token))
