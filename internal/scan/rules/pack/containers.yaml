format: 1
rules:
  - id: docker-runs-as-root
    domain: permissions
    level: warning
    cwe: CWE-250
    message: The image's last USER is root, so its process starts with full rights in the container.
    remedy: End the final stage with a USER that has no privileges.
    match:
      - {in: [dockerfile], at: final.USER, is: '(root|0)(:\w+)?'}
    examples:
      - file: Dockerfile
        hit: ["FROM alpine\nUSER root\n", "FROM alpine AS base\nUSER 0:0\nFROM base\n"]
        miss: ["FROM alpine\nUSER root\nRUN apk add git\nUSER app\n", "FROM alpine\nUSER root\nFROM scratch\n", "FROM alpine\n# USER root\n"]

  - id: docker-secret-in-image
    domain: data
    level: error
    cwe: CWE-538
    message: A credential is written into the image, where anyone who can pull it can read it.
    remedy: Pass it with RUN --mount=type=secret while building, and from the environment at run time.
    match:
      - in: [dockerfile]
        at: final.COPY|ADD
        has: '(?:^|[\s"/])(?:\.env(?:\.prod\w*|\.local)?|id_(?:rsa|ed25519|ecdsa)|\.netrc|\.pypirc|\.git-credentials|\.aws(?:/credentials)?/?|credentials\.json)"?,?\s+\S'
      - in: [dockerfile]
        at: final.ENV
        has: '(?i)(?:^|\s)\w*(?:password|secret|secret_key|api_key|access_key|_token)(?:=|[ \t]+)["'']?[\w$]'
        not: '(?i)(?:password|secret|key|token)[= ]["'']?(?:true|false|yes|no|none)\b'
      - in: [dockerfile]
        at: final.ARG
        has: '(?i)^\w*(?:password|secret|secret_key|private_key|api_key|access_key|_token)(?:=|$)'
    examples:
      - file: Dockerfile
        hit:
          - "FROM node\nCOPY .env /app/\n"
          - "FROM node\nCOPY --chown=app keys/id_rsa /root/.ssh/\n"
          - "FROM node\nENV A=1 \\\n  NPM_TOKEN=$NPM_TOKEN\n"
          - "FROM node\nARG GITHUB_TOKEN\n"
        miss:
          - "FROM node\nCOPY .env.example .env\n"
          - "FROM node AS build\nARG NPM_TOKEN\nFROM scratch\n"
          - "FROM node\nENV DB_PASSWORD=\"\" DB_PASSWORD_FILE=/run/secrets/db\n"

  - id: download-piped-to-shell
    domain: configuration
    level: note
    cwe: CWE-494
    message: A script is downloaded and run with no check of what arrived.
    remedy: Download a fixed version, compare its checksum, and then run it.
    match:
      - {in: [dockerfile], at: stage.RUN, has: &piped '\b(?:curl|wget)\s[^|;&]*https?://[^|;&]*\|\s*(?:sudo\s+(?:-\w+\s+)*)?(?:ba|z)?sh\b'}
      - {in: [actions], at: '**.steps.run', has: *piped}
    examples:
      - file: Dockerfile
        hit: ["FROM debian\nRUN curl -fsSL https://example.com/i.sh \\\n  | sudo -E bash -\n"]
        miss: ["FROM debian\nRUN curl -fsSL https://example.com/a.tgz | sha256sum -c\n"]

  - id: container-privileged
    domain: permissions
    level: error
    cwe: CWE-250
    message: The container is privileged, or holds a capability that lets it take over its host.
    remedy: Drop the privilege, and add only the capabilities that the process needs.
    match:
      - {in: [kubernetes], at: '**.securityContext|containerSecurityContext.privileged', is: 'true'}
      - {in: [kubernetes], at: '**.capabilities.add', is: &capabilities '(CAP_)?(ALL|SYS_ADMIN|SYS_MODULE)'}
      - {in: [compose], at: 'services.*.privileged', is: 'true'}
      - {in: [compose], at: 'services.*.cap_add', is: *capabilities}
    examples:
      - file: pod.yaml
        hit:
          - "apiVersion: v1\nkind: Pod\nspec: {containers: [{securityContext: {privileged: true}}]}"
          - "apiVersion: v1\nkind: Pod\nspec: {containers: [{securityContext: {capabilities: {add: [SYS_ADMIN]}}}]}"
        miss:
          - "apiVersion: v1\nkind: Pod\nspec: {containers: [{securityContext: {privileged: false, capabilities: {drop: [ALL]}}}]}"
          - "apiVersion: v1\nkind: Pod\nspec:\n  securityContext:\n    privileged: {{ .Values.privileged }}\n"
      - file: compose.yaml
        hit: ["x-base: &base {privileged: true}\nservices: {a: {<<: *base}}", "services: {a: {cap_add: [ALL]}}"]
        miss: ["x-base: &base {privileged: true}\nservices: {a: {<<: *base, privileged: false}}"]

  - id: container-host-namespace
    domain: permissions
    level: warning
    cwe: CWE-653
    message: The container shares the host's processes, memory or network.
    remedy: Give it namespaces of its own, and publish only the ports that it needs.
    match:
      - {in: [kubernetes], at: '**.spec.hostPID|hostIPC|hostNetwork', is: 'true', when: [{at: kind, not: 'Policy$'}]}
      - {in: [compose], at: 'services.*.pid|ipc|userns_mode', is: host}
    examples:
      - file: pod.yaml
        hit: ["apiVersion: v1\nkind: Pod\nspec: {hostPID: true}", "services:\n  a:\n    image: a\n    pid: host"]
        miss:
          - "apiVersion: v1\nkind: Pod\nspec: {hostPID: false}"
          - "apiVersion: v1\nkind: Pod\nspec:\n  {{- if .Values.hostNetwork }}\n  hostNetwork: true\n  {{- end }}"

  - id: container-host-mount
    domain: permissions
    level: error
    cwe: CWE-668
    message: The container mounts the host's root, its /etc or the socket of its container runtime.
    remedy: Mount only the folder that is needed, and reach the runtime through a proxy that limits its calls.
    match:
      - {in: [kubernetes], at: '**.volumes.hostPath.path', is: '/|/etc/?|/root/?|.*/(docker|containerd|crio)\.sock'}
      - {in: [compose], at: 'services.*.volumes', is: '(/|/etc/?|/root/?|[^:]*/docker\.sock):.*'}
      - {in: [compose], at: 'services.*.volumes.source', is: '/|/etc/?|/root/?|.*/docker\.sock'}
    examples:
      - file: pod.yaml
        hit: ["apiVersion: v1\nkind: Pod\nspec: {volumes: [{hostPath: {path: /}}]}"]
        miss: ["apiVersion: v1\nkind: Pod\nspec: {volumes: [{hostPath: {path: /var/log/app}}]}"]
      - file: docker-compose.yml
        hit: ["services: {a: {volumes: ['/var/run/docker.sock:/var/run/docker.sock:ro']}}", "services: {a: {volumes: [{source: /etc}]}}"]
        miss: ["services: {a: {volumes: ['./:/app', '/etc/localtime:/etc/localtime:ro']}}"]

  - id: container-unconfined
    domain: permissions
    level: warning
    cwe: CWE-693
    message: The container's seccomp or AppArmor confinement is switched off.
    remedy: Use the runtime's default profile, or a custom one.
    match:
      - {in: [kubernetes], at: '**.securityContext.seccompProfile|appArmorProfile.type', is: Unconfined}
      - {in: [compose], at: 'services.*.security_opt', is: '(seccomp|apparmor)[:=]unconfined'}
    examples:
      - file: compose.yml
        hit: ["services: {a: {security_opt: ['seccomp:unconfined']}}"]
        miss: ["services: {a: {security_opt: ['no-new-privileges:true']}}"]
      - file: pod.yaml
        hit: ["apiVersion: v1\nkind: Pod\nspec: {securityContext: {seccompProfile: {type: Unconfined}}}"]

  - id: compose-datastore-published
    domain: configuration
    level: note
    cwe: CWE-1327
    message: A data store's port is published on every interface of the host, past most host firewalls.
    remedy: Remove the mapping, or bind it to 127.0.0.1.
    match:
      - {in: [compose], at: 'services.*.ports', is: '(0\.0\.0\.0:)?\d+:(1433|2375|2379|3306|5432|6379|9200|11211|27017)(/tcp)?'}
    examples:
      - file: compose.yml
        hit: ["services: {db: {ports: ['5432:5432']}}"]
        miss: ["services: {db: {ports: ['127.0.0.1:5432:5432', '80:80']}}"]

  - id: default-account
    domain: configuration
    level: warning
    cwe: CWE-1392
    message: A service is set up with a well-known password, or with none.
    remedy: Require a generated password, and supply it from a secret store.
    match:
      - {in: [compose], at: 'services.*.environment.*', key: &password '\w*(PASSWORD|_PASS|_PWD)', is: &weak 'admin(123)?|root|password1?|passw0rd|changeme|changeit|secret|postgres|mysql|guest|example|minioadmin|123456\d*'}
      - {in: [compose], at: 'services.*.environment', is: '\w*(PASSWORD|_PASS|_PWD)=(admin(123)?|root|password1?|passw0rd|changeme|changeit|secret|postgres|mysql|guest|example|minioadmin|123456\d*)'}
      - {in: [compose], at: 'services.*.environment.*', key: &open '\w*ALLOW_EMPTY_(ROOT_)?PASSWORD|POSTGRES_HOST_AUTH_METHOD', is: &on 'yes|true|1|trust'}
      - {in: [compose], at: 'services.*.environment', is: '\w*ALLOW_EMPTY_(ROOT_)?PASSWORD=(yes|true|1)|POSTGRES_HOST_AUTH_METHOD=trust'}
      - {in: [kubernetes], at: '**.env', with: [{at: value, is: *weak}, {at: name, is: *password}]}
      - {in: [kubernetes], at: '**.env', with: [{at: value, is: *on}, {at: name, is: *open}]}
    examples:
      - file: compose.yml
        hit:
          - "services: {db: {environment: {POSTGRES_PASSWORD: postgres}}}"
          - "services: {db: {environment: [MYSQL_ROOT_PASSWORD=root]}}"
          - "services: {db: {environment: {MYSQL_ALLOW_EMPTY_PASSWORD: 'yes'}}}"
          - "services: {db: {environment: [POSTGRES_HOST_AUTH_METHOD=trust]}}"
        miss: ["services: {db: {environment: {POSTGRES_USER: postgres, POSTGRES_PASSWORD: '${PASSWORD}'}}}"]
      - file: pod.yaml
        hit: ["apiVersion: v1\nkind: Pod\nspec: {containers: [{env: [{name: ADMIN_PASSWORD, value: admin}]}]}"]
        miss: ["apiVersion: v1\nkind: Pod\nspec: {containers: [{env: [{name: USER, value: admin}, {name: PASSWORD, valueFrom: {}}]}]}"]
