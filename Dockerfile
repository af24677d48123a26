FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 \
    RISKMIN_DATA_DIR=/data \
    RISKMIN_ENCODER_DIR=/data/encoders \
    RISKMIN_CACHE_DIR=/var/cache/riskmin

COPY requirements/cluster.txt /src/requirements/
RUN pip install --no-cache-dir --requirement /src/requirements/cluster.txt

COPY . /src
# A new named volume takes its owner from the folder that it is mounted on.
RUN pip install --no-cache-dir --no-deps /src \
    && useradd --create-home --uid 10001 riskmin \
    && install --directory --owner riskmin "$RISKMIN_DATA_DIR" "$RISKMIN_CACHE_DIR"

ARG DEEP
RUN [ -z "$DEEP" ] || pip install --no-cache-dir '/src[deep]'

USER riskmin
WORKDIR /data
RUN riskmin compile

EXPOSE 8000
CMD ["riskmin", "serve", "--host", "0.0.0.0", "--port", "8000"]
