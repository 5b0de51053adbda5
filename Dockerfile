FROM python:3.11-slim AS wheel
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source

FROM python:3.11-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
RUN useradd --uid 1000 --user-group --create-home jointdash
# The dependencies have a layer of their own, which a change to the code leaves alone.
COPY requirements.txt /tmp/
RUN pip install --requirement /tmp/requirements.txt
COPY --from=wheel /wheel /tmp/wheel
RUN pip install --constraint /tmp/requirements.txt /tmp/wheel/*.whl
# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENV HOME=/home/jointdash
WORKDIR /home/jointdash
EXPOSE 8000
ENTRYPOINT ["jointdash"]
