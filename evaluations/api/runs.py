from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evaluations.core.errors import InputError
from evaluations.services.access import Action, find_run
from evaluations.services.reports import OpenRun


class RunReport(APIView):
    """The document that `jointdash report --json` prints. Each query parameter is a what-if, or `rescore`."""

    def get(self, request: Request, run_id: int) -> Response:
        run, asked = find_run(request.user, run_id, Action.READ), request.query_params.dict()
        try:
            report = OpenRun(run, asked.pop("rescore", "")).under(list(asked.items()))
        except InputError as error:
            raise ValidationError({"detail": str(error)}) from None
        return Response(report.model_dump(mode="json"))
