# See "Containers" in docs/operations.md.
x-jointdash: &jointdash
  build: .
  restart: unless-stopped
  environment:
    JOINTDASH_SECRET_KEY: ${JOINTDASH_SECRET_KEY:?set it to a long random string}
    JOINTDASH_URL: ${JOINTDASH_URL:-http://localhost:8000}
    JOINTDASH_EMAIL_URL: ${JOINTDASH_EMAIL_URL:-}
    JOINTDASH_EMAIL_FROM: ${JOINTDASH_EMAIL_FROM:-}
    DATABASE_URL: postgres://jointdash:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/jointdash
    REDIS_URL: redis://redis/0
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  migrate:
    <<: *jointdash
    command: migrate
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *jointdash
    command: web --host 0.0.0.0
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *jointdash
    command: worker
  load-worker:
    <<: *jointdash
    command: worker --queue load
  scheduler:
    <<: *jointdash
    command: scheduler
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: jointdash
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=jointdash]
      interval: 3s
      retries: 20
  redis:
    image: redis:7
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s
      retries: 20

volumes:
  postgres:
