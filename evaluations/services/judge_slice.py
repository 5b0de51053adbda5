"""Carry out a short slice of a model's job in a worker, and put the rest at the back of the queue."""

import logging
import time

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from evaluations.core.errors import InputError
from evaluations.engines import chat
from evaluations.models import Document, JudgeAnswer, JudgedSet, JudgeJob, Label, Query
from evaluations.services.audit import Kind, record
from evaluations.services.judge_jobs import end_job, key_for, send_judge_jobs
from evaluations.services.judge_plan import request_body
from evaluations.services.labels import active_queries, mark_changed, read_voices
from evaluations.services.leases import HEARTBEAT_SECONDS
from evaluations.services.repeating import repeating
from evaluations.services.run_job import shutting_down

logger = logging.getLogger(__name__)

SLICE_SECONDS, SLICE_PAIRS = 10, 100
MOST_UNANSWERED = 5
MOST_WITHOUT_A_GRADE = 50
NOT_A_GRADE = "the answer was not exactly one grade on the scale"
Status = JudgeJob.Status


class _Halt(Exception):
    """The job has ended, or the worker is leaving it to the next."""


def judge_slice(job_id: int) -> None:
    queued = JudgeJob.objects.filter(pk=job_id, status=Status.QUEUED)
    if shutting_down.is_set() or not queued.update(status=Status.RUNNING, heartbeat_at=Now()):
        return
    logger.info("A slice of model job %s started", job_id, extra={"model_job": job_id})
    try:
        with repeating(lambda: _running(job_id).update(heartbeat_at=Now()), HEARTBEAT_SECONDS, f"model job {job_id}"):
            _Slice(JudgeJob.objects.select_related("judged_set__project").get(pk=job_id)).work()
    except _Halt:
        pass
    except InputError as error:
        end_job(job_id, Status.FAILED, str(error))
    except Exception as error:
        logger.exception("Model job %s failed", job_id)
        end_job(job_id, Status.FAILED, f"The job hit a {type(error).__name__}. See the worker's log.")
    logger.info("A slice of model job %s ended", job_id, extra={"model_job": job_id})
    _running(job_id).filter(done=F("total")).update(status=Status.FINISHED)
    if _running(job_id).update(status=Status.QUEUED, sent_at=None):
        send_judge_jobs()


def _running(job_id: int) -> QuerySet[JudgeJob]:
    return JudgeJob.objects.filter(pk=job_id, status=Status.RUNNING)


class _Slice:
    def __init__(self, job: JudgeJob) -> None:
        self.job = job
        self.judged_set: JudgedSet = job.judged_set
        self.key = key_for(job.judged_set, job.endpoint)

    def work(self) -> None:
        job = self.job
        if [step.grade for step in self.judged_set.scale] != [step.grade for step in job.brief.scale]:
            raise InputError("The set's scale changed. Start again to grade on the new one.")
        pairs = job.pairs[job.done : job.done + SLICE_PAIRS]
        queries = active_queries(self.judged_set).in_bulk({query for query, _ in pairs})
        documents = self.judged_set.documents.in_bulk({document for _, document in pairs})
        voices = read_voices(self.judged_set, queries) if job.kind == JudgeJob.Kind.FILL else []
        graded = {voice[:2] for voice in voices}
        until = time.monotonic() + SLICE_SECONDS
        for query_id, document_id in pairs:
            query, document = queries.get(query_id), documents.get(document_id)
            if query and document and (query.key, document.doc_id) not in graded:
                self._judge(query, document)
            else:
                job.skipped += 1
                self._advance()
            if time.monotonic() > until or shutting_down.is_set():
                return

    def _judge(self, query: Query, document: Document) -> None:
        job = self.job
        body = request_body(job.endpoint, job.brief, query, document)
        asked = {"project": self.judged_set.project, "digest": job.endpoint.digest(body)}
        answer, fatal = JudgeAnswer.objects.filter(**asked).first(), ""
        if answer:
            job.cached += 1
        else:
            reply, fatal = self._ask(body)
            grade = None if reply.failure else job.brief.grade_in(reply.text)
            answer = JudgeAnswer(**asked, grade=grade, failure=reply.failure or (NOT_A_GRADE if grade is None else ""))
            job.unanswered_in_a_row = 0 if reply.answered else job.unanswered_in_a_row + 1
            if reply.answered:
                # Kept even if the job has been cancelled meanwhile.
                JudgeAnswer.objects.bulk_create([answer], ignore_conflicts=True)
        self._record(query, document, answer)
        if fatal:
            raise InputError(f"Stopped because {fatal}.")
        if job.unanswered_in_a_row >= MOST_UNANSWERED:
            raise InputError(f"Stopped after {MOST_UNANSWERED} pairs in a row got no answer.")
        if not job.labelled and job.done < job.total and job.done - job.skipped - job.cached >= MOST_WITHOUT_A_GRADE:
            raise InputError(f"Stopped because none of the first {MOST_WITHOUT_A_GRADE} answers was a grade.")

    def _ask(self, body: bytes) -> tuple[chat.Reply, str]:
        """The last reply, and why the job must stop if it must."""
        endpoint, retries = self.job.endpoint, 0
        worst = endpoint.worst_cost(body)
        while True:
            self._reserve(worst)
            reply = chat.send(endpoint.url, self.key, body, shutting_down)
            if reply.usage is not None:
                cost = endpoint.cost(reply.usage)
                JudgeJob.objects.filter(pk=self.job.pk).update(
                    spent=F("spent") + (cost - worst), at_worst_case=F("at_worst_case") - 1
                )
                if cost > worst:
                    return reply, "the server charged for more tokens than the request allowed, so no cap can be kept"
            if reply.retry and shutting_down.is_set():
                raise _Halt
            if not reply.retry or retries == chat.RETRIES:
                return reply, reply.failure if reply.fatal else ""
            self._wait(reply.pause(retries))
            retries += 1

    def _reserve(self, worst: int) -> None:
        """Written before the request goes, so that it still counts if the worker dies."""
        affordable = _running(self.job.pk).filter(spent__lte=self.job.cap - worst)
        if not affordable.update(spent=F("spent") + worst, at_worst_case=F("at_worst_case") + 1):
            end_job(self.job.pk, Status.CAPPED, "One more request could have passed the spending cap.")
            raise _Halt

    def _wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if shutting_down.wait(min(left, HEARTBEAT_SECONDS)) or not _running(self.job.pk).exists():
                raise _Halt

    @transaction.atomic
    def _record(self, query: Query, document: Document, answer: JudgeAnswer) -> None:
        job = self.job
        if answer.failure:
            job.failures[answer.failure] = job.failures.get(answer.failure, 0) + 1
        else:
            name = f"{job.endpoint.model}, job {job.pk} (model-labelled)"
            if job.batch is None:
                job.batch = self.judged_set.batches.create(
                    file_name=name, source=Label.Source.MODEL, from_experiment=False
                )
                record(self.judged_set, Kind.LABELS, f"Began adding labels from {name}.", by=job.started_by)
            query.labels.create(
                doc_id=document.doc_id,
                source=Label.Source.MODEL,
                rater=job.endpoint.model,
                batch=job.batch,
                raw_value=str(answer.grade),
                grade=answer.grade,
                shown=document,
            )
            mark_changed(self.judged_set)
            job.labelled += 1
        self._advance()

    def _advance(self) -> None:
        """For a job that has ended this raises, which takes the pair's label back."""
        self.job.done += 1
        counts = ("done", "labelled", "cached", "skipped", "failures", "unanswered_in_a_row", "batch_id")
        if not _running(self.job.pk).update(**{name: getattr(self.job, name) for name in counts}):
            raise _Halt
