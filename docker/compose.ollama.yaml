# One daemon and a local model, which the first start downloads. .env needs no vendor's key.
#   docker compose -f compose.ollama.yaml up -d
name: zeroclaw

services:
  zeroclaw:
    extends: { file: compose.yaml, service: zeroclaw }
    environment:
      ZEROCLAW_providers__models__ollama__local__uri: http://ollama:11434
      ZEROCLAW_providers__models__ollama__local__model: ${OLLAMA_MODEL:-qwen3:4b}
    depends_on:
      download: { condition: service_completed_successfully }

  ollama:
    image: ollama/ollama
    volumes:
      - models:/root/.ollama
    restart: unless-stopped
    healthcheck:
      test: [CMD, ollama, list]
      interval: 5s
      retries: 12

  download:
    image: ollama/ollama
    command: [pull, "${OLLAMA_MODEL:-qwen3:4b}"]
    environment:
      OLLAMA_HOST: ollama:11434
    depends_on:
      ollama: { condition: service_healthy }

volumes:
  data:
  models:
