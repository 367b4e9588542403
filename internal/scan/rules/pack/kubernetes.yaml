format: 1
rules:
  - id: container-runs-as-root
    domain: permissions
    level: warning
    cwe: CWE-250
    message: The workload asks to run as root.
    remedy: Run it as a user id above zero.
    match:
      - {in: [kubernetes], at: '**.securityContext|podSecurityContext|containerSecurityContext.runAsUser', is: '0'}
      - {in: [compose], at: 'services.*.user', is: '(root|0)(:\w+)?'}
    examples:
      - file: pod.json
        hit: ['{"apiVersion": "v1", "kind": "Pod", "spec": {"securityContext": {"runAsUser": 0}}}']
      - {file: compose.yml, hit: ["services: {a: {user: root}}"]}
      - file: pod.yaml
        miss: ["apiVersion: v1\nkind: Pod\nspec: {securityContext: {runAsUser: 1000}}"]

  - id: rbac-wildcard
    domain: permissions
    level: error
    cwe: CWE-269
    message: The role allows every verb on every resource of the core API, secrets included.
    remedy: List the resources and verbs that the workload uses.
    match:
      - in: [kubernetes]
        when: [{at: kind, is: '(Cluster)?Role'}]
        at: rules
        with: [{at: verbs, is: '\*'}, {at: resources, is: '\*'}, {at: apiGroups, is: '\*|'}]
    examples:
      - file: role.yaml
        hit: ["apiVersion: v1\nkind: ClusterRole\nrules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]"]
        miss:
          - "apiVersion: v1\nkind: Role\nrules: [{apiGroups: [''], resources: ['*'], verbs: [get]}, {apiGroups: [''], resources: [pods], verbs: ['*']}]"
          - "apiVersion: v1\nkind: Role\nrules: [{apiGroups: [widgets.example.com], resources: ['*'], verbs: ['*']}]"

  - id: rbac-reads-all-secrets
    domain: permissions
    level: warning
    cwe: CWE-269
    message: Bound across the cluster, this role reads the secrets of every namespace.
    remedy: Use a Role in one namespace, or name the secrets in resourceNames.
    match:
      - in: [kubernetes]
        when: [{at: kind, is: ClusterRole}]
        at: rules
        with: [{at: resources, is: secrets}, {at: verbs, is: '\*|get|list|watch'}]
        without: [{at: resourceNames}]
    examples:
      - file: role.yaml
        hit: ["apiVersion: v1\nkind: ClusterRole\nrules: [{resources: [secrets], verbs: [list]}]"]
        miss:
          - "apiVersion: v1\nkind: Role\nrules: [{resources: [secrets], verbs: [list]}]"
          - "apiVersion: v1\nkind: ClusterRole\nrules: [{resources: [secrets], resourceNames: [tls], verbs: [get]}]"

  - id: rbac-escalation
    domain: permissions
    level: warning
    cwe: CWE-269
    message: The role's holder can take on rights beyond its own.
    remedy: Remove the verb, or limit it with resourceNames.
    match:
      - in: [kubernetes]
        when: [{at: kind, is: '(Cluster)?Role'}]
        at: rules
        with: [{at: verbs, is: 'escalate|bind|impersonate'}]
        without: [{at: resourceNames}]
    examples:
      - file: role.yaml
        hit: ["apiVersion: v1\nkind: ClusterRole\nrules: [{resources: [users], verbs: [impersonate]}]"]
        miss: ["apiVersion: v1\nkind: ClusterRole\nrules: [{resources: [clusterroles], resourceNames: [view], verbs: [bind]}]"]

  - id: rbac-cluster-admin
    domain: permissions
    level: error
    cwe: CWE-269
    message: The binding grants cluster-admin.
    remedy: Bind a role that has only the rights needed.
    match:
      - {in: [kubernetes], at: roleRef.name, is: cluster-admin}
    examples:
      - file: binding.yaml
        hit: ["apiVersion: v1\nkind: ClusterRoleBinding\nroleRef: {name: cluster-admin}"]
        miss: ["apiVersion: v1\nkind: ClusterRoleBinding\nmetadata: {name: cluster-admin}\nroleRef: {name: view}"]

  - id: rbac-inherited-by-all
    domain: permissions
    level: warning
    cwe: CWE-266
    message: The role goes to everyone, or to the default service account, which every pod without its own inherits.
    remedy: Bind the role to a service account made for the one workload.
    match:
      - in: [kubernetes]
        when: &binding [{at: kind, is: '(Cluster)?RoleBinding'}]
        at: subjects.name
        is: 'system:(anonymous|unauthenticated|authenticated|serviceaccounts)'
      - {in: [kubernetes], when: *binding, at: subjects, with: [{at: name, is: default}, {at: kind, is: ServiceAccount}]}
    examples:
      - file: binding.yaml
        hit:
          - "apiVersion: v1\nkind: RoleBinding\nsubjects: [{kind: ServiceAccount, name: default}]"
          - "apiVersion: v1\nkind: RoleBinding\nsubjects: [{kind: Group, name: 'system:unauthenticated'}]"
        miss: ["apiVersion: v1\nkind: RoleBinding\nsubjects: [{kind: ServiceAccount, name: app, namespace: default}]"]
