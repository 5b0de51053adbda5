from django.contrib.auth import views as auth
from django.urls import path

from evaluations.api.runs import RunReport
from evaluations.views import account, experiments, latency, projects, queries, report, runs, upload

urlpatterns = [
    path("", projects.home, name="home"),
    path("sign-in/", auth.LoginView.as_view(template_name="account/sign_in.html"), name="sign-in"),
    path("sign-in/link/", account.LinkSignIn.as_view(), name="sign-in-link"),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("password/", account.password, name="password"),
    path("projects/<slug:slug>/", projects.project, name="project"),
    path("projects/<slug:slug>/upload/", upload.upload, name="upload-rankings"),
    path("experiments/<int:experiment_id>/", experiments.experiment, name="experiment"),
    path("experiments/<int:experiment_id>/start/", experiments.start, name="start-run"),
    path("runs/<int:run_id>/", report.overview, name="run"),
    path("runs/<int:run_id>/classes/", report.classes, name="run-classes"),
    path("runs/<int:run_id>/queries/", queries.query_list, name="run-queries"),
    path("runs/<int:run_id>/queries/<int:number>/", queries.query_detail, name="run-query"),
    path("runs/<int:run_id>/latency/", latency.latency, name="run-latency"),
    path("runs/<int:run_id>/method/", report.method, name="run-method"),
    path("runs/<int:run_id>/progress/", runs.progress, name="run-progress"),
    path("runs/<int:run_id>/cancel/", runs.cancel, name="cancel-run"),
    path("api/runs/<int:run_id>/report/", RunReport.as_view(), name="api-report"),
]
