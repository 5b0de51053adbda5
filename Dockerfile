FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.txt /source \
    && rm -r /source \
    && useradd --create-home jointdash
USER jointdash
WORKDIR /home/jointdash
ENTRYPOINT ["jointdash"]
