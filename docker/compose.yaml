# One daemon, with its SQLite file in a volume. Copy env.example to .env, fill it in, and run:
#   docker compose up -d
name: zeroclaw

services:
  zeroclaw:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: zeroclaw
    pull_policy: build # a registry's image of this name is not this one
    env_file: .env
    volumes:
      - data:/data
    restart: unless-stopped
    init: true # reaps what tools leave behind
    stop_grace_period: 40s # above reliability.shutdown_grace_secs
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
