format: 1
rules:
  - id: iam-admin
    domain: permissions
    level: error
    cwe: CWE-269
    message: The policy or role gives full control of the account or project.
    remedy: Grant only the actions and resources that are used.
    match:
      - in: [terraform, iam]
        at: '**.Statement'
        with: [{at: Action|actions, is: '\*|\*:\*|iam:\*'}, {at: Resource|resources, is: '\*'}]
        without: [{at: Effect, is: Deny}, {at: Principal|principals}]
      - {in: [terraform], at: 'resource.*.*.policy_arn|managed_policy_arns', is: '.*:policy/(AdministratorAccess|IAMFullAccess)'}
      - {in: [terraform], at: 'resource.*.*.role', is: 'roles/(owner|editor)'}
      - {in: [terraform], at: 'resource.azurerm_role_assignment.*.role_definition_name', is: Owner}
    examples:
      - file: main.tf
        hit:
          - 'resource "aws_iam_policy" "a" { policy = jsonencode({Statement = [{Effect = "Allow", Action = "*", Resource = "*"}]}) }'
          - "resource \"aws_iam_policy\" \"a\" {\npolicy = <<EOF\n{\"Statement\": {\"Sid\": \"${var.a}\", \"Action\": [\"*\"], \"Resource\": \"*\"}}\nEOF\n}"
          - 'resource "google_project_iam_member" "a" { role = "roles/owner" }'
          - 'resource "aws_iam_role_policy_attachment" "a" { policy_arn = "arn:aws:iam::aws:policy/AdministratorAccess" }'
        miss:
          - 'resource "aws_iam_policy" "a" { policy = jsonencode({Statement = [{Effect = "Deny", Action = "*", Resource = "*"}]}) }'
          - '# resource "google_project_iam_member" "a" { role = "roles/owner" }'
      - file: policy.json
        hit: ['{"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}']
        miss: ['{"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]}']

  - id: iam-service-wildcard
    domain: permissions
    level: warning
    cwe: CWE-269
    message: The policy allows every action of a service, or passing any role, on every resource.
    remedy: Name the actions, and the resources that they apply to.
    match:
      - in: [terraform, iam]
        at: '**.Statement'
        with: [{at: Action|actions, is: '[\w-]+:\*|iam:PassRole', not: '^iam:\*'}, {at: Resource|resources, is: '\*'}]
        # In a resource's own policy, which has a principal, * means only that resource.
        without: [{at: Effect, is: Deny}, {at: Principal|principals|Condition}]
    examples:
      - file: main.tf
        hit: ["data \"aws_iam_policy_document\" \"a\" {\nstatement {\nactions = [\"s3:*\"]\nresources = [\"*\"]\n}\n}"]
        miss: ["data \"aws_iam_policy_document\" \"a\" {\nstatement {\nactions = [\"s3:*\"]\nresources = [\"${var.bucket}/*\"]\n}\n}"]

  - id: cloud-public-access
    domain: permissions
    level: error
    cwe: CWE-732
    message: The resource is open to anyone, with no account or condition.
    remedy: Name the principals that need access. Serve public content through a CDN that has its own identity.
    match:
      - in: [terraform, iam]
        at: '**.Statement'
        with: [{at: 'Principal|principals.**', is: '\*'}]
        without: [{at: Effect, is: Deny}, {at: Condition}]
      - {in: [terraform], at: 'resource|module.**.acl', is: 'public-read(-write)?|authenticated-read'}
      - {in: [terraform], at: 'resource.*.*.member|members', is: 'allUsers|allAuthenticatedUsers'}
      - {in: [terraform], at: 'resource.azurerm_storage_container.*.container_access_type', is: 'blob|container'}
    examples:
      - file: main.tf
        hit: ['resource "aws_s3_bucket_acl" "a" { acl = "public-read" }', 'resource "google_storage_bucket_iam_binding" "a" { members = ["allUsers"] }']
        miss: ['resource "aws_s3_bucket_acl" "a" { acl = "private" }', 'variable "acl" { description = "public-read" }']
      - file: policy.json
        hit: ['{"Statement": [{"Effect": "Allow", "Principal": {"AWS": "*"}}]}', '{"Statement": [{"Effect": "Allow", "Principal": "*"}]}']
        miss: ['{"Statement": [{"Effect": "Allow", "Principal": "*", "Condition": {"StringEquals": {"aws:PrincipalOrgID": "o-1"}}}]}']

  - id: cloud-open-admin-port
    domain: configuration
    level: error
    cwe: CWE-284
    message: The firewall opens a remote-login or database port, or all ports, to the whole internet.
    remedy: Allow only the address ranges that need it, or go through a bastion or VPN.
    match:
      - in: [terraform]
        at: 'resource.*.*.ingress'
        with: &open
          - {at: cidr_blocks|ipv6_cidr_blocks|cidr_ipv4|cidr_ipv6, is: &world '0\.0\.0\.0/0|::/0'}
          - {at: from_port, is: &ports '0|22|23|1433|2375|3306|3389|5432|6379|9200|27017|22-22|3389-3389|0-65535|\*'}
        without: [{at: protocol|ip_protocol, is: 'icmp.*'}]
      - {in: [terraform], at: 'resource.aws_vpc_security_group_ingress_rule|aws_security_group_rule.*', with: *open, without: [{at: type, is: egress}, {at: protocol|ip_protocol, is: 'icmp.*'}]}
      - {in: [terraform], at: 'resource.google_compute_firewall.*', with: [{at: source_ranges, is: *world}, {at: allow.ports, is: *ports}]}
      - in: [terraform]
        at: 'resource.**'
        with:
          - {at: source_address_prefix, is: '\*|0\.0\.0\.0/0|Internet'}
          - {at: destination_port_range, is: *ports}
          - {at: access, is: Allow}
          - {at: direction, is: Inbound}
    examples:
      - file: main.tf
        hit:
          - "resource \"aws_security_group\" \"a\" {\ningress {\nfrom_port = 22\ncidr_blocks = [\"0.0.0.0/0\"]\n}\n}"
          - "resource \"google_compute_firewall\" \"a\" {\nsource_ranges = [\"0.0.0.0/0\"]\nallow { ports = [\"3389\"] }\n}"
          - "resource \"azurerm_network_security_rule\" \"a\" {\nsource_address_prefix = \"*\"\ndestination_port_range = \"22\"\naccess = \"Allow\"\ndirection = \"Inbound\"\n}"
        miss:
          - "resource \"aws_security_group\" \"a\" {\ningress {\nfrom_port = 443\ncidr_blocks = [\"0.0.0.0/0\"]\n}\n}"
          - "resource \"aws_security_group_rule\" \"a\" {\ntype = \"egress\"\nfrom_port = 0\ncidr_blocks = [\"0.0.0.0/0\"]\n}"

  - id: cloud-public-database
    domain: configuration
    level: warning
    cwe: CWE-668
    message: The database can be reached from the internet.
    remedy: Keep it on a private network.
    match:
      - {in: [terraform], at: 'resource|module.**.publicly_accessible', is: 'true'}
      - {in: [terraform], at: 'resource.google_sql_database_instance.**.authorized_networks.value', is: '0\.0\.0\.0/0'}
    examples:
      - file: main.tf
        hit: ['resource "aws_db_instance" "a" { publicly_accessible = true }']
        miss: ['resource "aws_db_instance" "a" { publicly_accessible = var.public }']

  - id: cloud-imdsv1
    domain: configuration
    level: warning
    cwe: CWE-918
    message: The instance metadata service answers without a token, so one forged request can take the instance's credentials.
    remedy: Set http_tokens to "required".
    match:
      - {in: [terraform], at: 'resource|module.**.metadata_options.http_tokens', is: optional}
    examples:
      - file: main.tf
        hit: ["resource \"aws_instance\" \"a\" {\nmetadata_options { http_tokens = \"optional\" }\n}"]
        miss: ["resource \"aws_instance\" \"a\" {\nmetadata_options { http_tokens = \"required\" }\n}"]

  - id: cloud-unencrypted-storage
    domain: data
    level: warning
    cwe: CWE-311
    message: Encryption at rest is switched off.
    remedy: Switch it on. Existing data has to be copied into an encrypted volume.
    match:
      - {in: [terraform], at: 'resource|module.**.encrypted|storage_encrypted|at_rest_encryption_enabled', is: 'false'}
    examples:
      - file: main.tf
        hit: ['resource "aws_ebs_volume" "a" { encrypted = false }']
        miss: ['resource "aws_ebs_volume" "a" { encrypted = true }']

  - id: long-lived-credential
    domain: permissions
    level: warning
    cwe: CWE-613
    message: This makes a key or token that never expires, or lasts a year or more.
    remedy: Use short-lived credentials, such as a role, workload identity or a token with a near expiry.
    match:
      - {in: [terraform], at: 'resource.aws_iam_access_key|google_service_account_key.*'}
      - {in: [kubernetes], at: type, is: 'kubernetes\.io/service-account-token'}
      - {in: [javascript], keywords: [expiresIn], pattern: '\bexpiresIn\s*:\s*["''](?:\d+ ?y\w*|(?:36[5-9]|3[7-9]\d|[4-9]\d\d|\d{4,}) ?d\w*)["'']'}
      - {in: [python], keywords: [jwt_access_token_expires, access_token_lifetime], pattern: '["'']?(?:JWT_ACCESS_TOKEN_EXPIRES|ACCESS_TOKEN_LIFETIME)["''\]]*\s*[=:]\s*(?:False|[\w.]*timedelta\(days=(?:36[5-9]|3[7-9]\d|[4-9]\d\d|\d{4,}))'}
    examples:
      - file: main.tf
        hit: ['resource "aws_iam_access_key" "a" { user = "ci" }']
        miss: ['resource "aws_iam_role" "a" { name = "ci" }']
      - file: secret.yaml
        hit: ["apiVersion: v1\nkind: Secret\ntype: kubernetes.io/service-account-token"]
      - file: auth.js
        hit: ["jwt.sign(user, key, {expiresIn: '10y'})"]
        miss: ["jwt.sign(user, key, {expiresIn: '30d'})"]
      - file: app.py
        hit: ['app.config["JWT_ACCESS_TOKEN_EXPIRES"] = False']
