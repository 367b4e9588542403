# One container for a small team. Edit config/fleet.yaml, and put the variables that it names in .env.
name: auditfleet
services:
  coordinator:
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: standalone}
    command: [serve, "--listen=:8420"]
    environment:
      AUDITFLEET_CONFIG: /config/fleet.yaml
      AUDITFLEET_ADMIN_TOKEN: ${AUDITFLEET_ADMIN_TOKEN:?put the output of `openssl rand -hex 32` in .env}
    env_file: [{path: .env, required: false}]
    # Put a proxy that ends TLS in front before you open this to other machines.
    ports: ["127.0.0.1:8420:8420"]
    volumes: ["data:/data", "./config:/config:ro"]
    tmpfs: ["/tmp:size=2g,mode=1777"]
    read_only: true
    cap_drop: [ALL]
    # The last three let the sandbox make its namespaces and mounts. Without them nothing is confirmed.
    security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    mem_limit: 8g
    stop_grace_period: 150s
    restart: unless-stopped
    healthcheck:
      test: [CMD, curl, --silent, --fail, "http://127.0.0.1:8420/readyz"]
      start_period: 2m
volumes:
  data:
