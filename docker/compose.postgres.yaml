# Two daemons on one PostgreSQL: when one dies, the other takes its bots. Set POSTGRES_PASSWORD in .env.
#   docker compose -f compose.postgres.yaml up -d
name: zeroclaw

services:
  zeroclaw:
    extends: { file: compose.yaml, service: zeroclaw }
    deploy: { replicas: 2 }
    environment:
      ZEROCLAW_storage__url: postgresql://zeroclaw:${POSTGRES_PASSWORD:?set it in .env}@postgres/zeroclaw
    # The two share the config and the workspace, but each one's health check must find only itself.
    tmpfs:
      - /data/zeroclaw-py.run:uid=10001,mode=700
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: zeroclaw
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the first start runs a temporary server that has only a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=zeroclaw]
      interval: 5s
      retries: 12

volumes:
  data:
  database:
