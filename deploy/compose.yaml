# A hub on PostgreSQL. See docs/how-to/deploying.md.
name: gpuyard

services:
  hub:
    build: ..
    image: gpuyard:latest
    hostname: hub  # or each new container would be listed as another hub
    command:
      - hub
      - --host=0.0.0.0
      - --data=/var/lib/gpuyard/hub
      - --url=https://${HUB_NAME:?set it to the name or address at which people and servers reach this machine}:8470
      - --gateway-ports=18470-${LAST_GATEWAY_PORT:-18569}
    environment:
      GPUYARD_ADMIN_PASSWORD: ${GPUYARD_ADMIN_PASSWORD:-}
      GPUYARD_DATABASE: postgresql://gpuyard@database/gpuyard
      # Apart from the address, where an @ or a / in it would need escaping.
      PGPASSWORD: ${DATABASE_PASSWORD:?set it to a new, long password}
    ports:
      # The same numbers inside and outside, since the hub hands them out in addresses.
      - 8470:8470
      - 18470-${LAST_GATEWAY_PORT:-18569}:18470-${LAST_GATEWAY_PORT:-18569}
    volumes:
      - hub:/var/lib/gpuyard
    tmpfs:
      - /tmp
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: gpuyard
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it to a new, long password}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, as the first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=gpuyard]
      interval: 5s
      start_period: 60s
    restart: unless-stopped
    shm_size: 256mb

volumes:
  hub:
  database:
