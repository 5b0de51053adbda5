"""Every route of the API."""

from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.permissions import IsAuthenticated

from evaluations.api import judge, notifications, projects, queries, raters, results, runs, schedules
from evaluations.api.base import Endpoint

PROJECT, EXPERIMENT = "projects/<slug:slug>/", "experiments/<int:experiment_id>/"
RUN, SET = "runs/<int:run_id>/", "sets/<int:set_id>/"

ROUTES: dict[str, tuple[str, type[Endpoint]]] = {
    "projects": ("projects/", projects.Projects),
    "members": (f"{PROJECT}members/", projects.Members),
    "member": (f"{PROJECT}members/<str:name>/", projects.Member),
    "invitation": (f"{PROJECT}invitation/", projects.Invitations),
    "secrets": (f"{PROJECT}secrets/", projects.Secrets),
    "secret": (f"{PROJECT}secrets/<str:name>/", projects.OneSecret),
    "tokens": (f"{PROJECT}tokens/", projects.Tokens),
    "token": (f"{PROJECT}tokens/<int:token_id>/", projects.Token),
    "channels": (f"{PROJECT}channels/", notifications.Channels),
    "channel": (f"{PROJECT}channels/<int:channel_id>/", notifications.OneChannel),
    "test-channel": (f"{PROJECT}channels/<int:channel_id>/test/", notifications.ChannelTest),
    "deliveries": (f"{PROJECT}deliveries/", notifications.Deliveries),
    "schedules": (f"{EXPERIMENT}schedules/", schedules.Schedules),
    "schedule": (f"{EXPERIMENT}schedules/<int:schedule_id>/", schedules.OneSchedule),
    "run-schedule": (f"{EXPERIMENT}schedules/<int:schedule_id>/run/", schedules.RunSchedule),
    "schedule-log": (f"{EXPERIMENT}schedule-log/", schedules.ScheduleLog),
    "runs": (f"{PROJECT}runs/", runs.Runs),
    "start-run": (f"{EXPERIMENT}runs/", runs.StartRun),
    "run": (RUN, runs.OneRun),
    "cancel-run": (f"{RUN}cancel/", runs.CancelRun),
    "report": (f"{RUN}report/", runs.RunReport),
    "run-queries": (f"{RUN}queries/", results.RunQueries),
    "run-query": (f"{RUN}queries/<int:number>/", results.RunQuery),
    "run-file": (f"{RUN}files/<str:name>", results.RunFile),
    "rescores": (f"{RUN}rescores/", results.Rescores),
    "pool": (f"{RUN}pool/", results.Pool),
    "decisions": (f"{RUN}decisions/", results.Decisions),
    "links": (f"{RUN}links/", results.Links),
    "link": (f"{RUN}links/<int:link_id>/", results.Link),
    "columns": (f"{RUN}columns/", results.Columns),
    "column": (f"{RUN}columns/<slug:name>/", results.Column),
    "queries": (f"{SET}queries/", queries.Queries),
    "query": (f"{SET}queries/<int:query_id>/", queries.OneQuery),
    "documents": (f"{SET}documents/", queries.Documents),
    "batches": (f"{SET}batches/", raters.Batches),
    "batch": (f"{SET}batches/<int:batch_id>/", raters.Batch),
    "raters": (f"{SET}raters/", raters.Raters),
    "agreement": (f"{SET}agreement/", raters.Agreement),
    "disputes": (f"{SET}disputes/", raters.Disputes),
    "set-history": (f"{SET}history/", raters.Events),
    "judge": (f"{SET}judge/", judge.Judge),
    "judge-jobs": (f"{SET}judge/jobs/", judge.JudgeJobs),
    "cancel-judge": (f"{SET}judge/jobs/<int:job_id>/cancel/", judge.CancelJudgeJob),
    "lookup": (f"{SET}lookup/", judge.Lookup),
}

_schema = SpectacularJSONAPIView.as_view(
    authentication_classes=Endpoint.authentication_classes, permission_classes=[IsAuthenticated]
)
urlpatterns = [
    path("api/schema/", _schema, name="api-schema"),
    *(path(f"api/{route}", view.as_view(), name=f"api-{name}") for name, (route, view) in ROUTES.items()),
]
