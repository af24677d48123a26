# PyTorch and the machine's NVIDIA cards, for `cnn`:
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
services:
  # The API refuses a family whose library it lacks.
  api:
    build: &deep
      args:
        DEEP: "1"

  worker:
    build: *deep
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
