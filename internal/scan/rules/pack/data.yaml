format: 1
rules:
  - id: tls-check-disabled
    domain: data
    level: warning
    cwe: CWE-295
    message: The peer's certificate is not checked, so anyone on the path can read and change the traffic.
    remedy: Leave verification on, and add a private authority to the trusted ones if you need it.
    match:
      - {in: [go], keywords: [InsecureSkipVerify, InsecureIgnoreHostKey], pattern: '\bInsecureSkipVerify\s*[:=]\s*true|\bssh\.InsecureIgnoreHostKey\('}
      - {in: [python], keywords: [verify, cert_none], pattern: '\bverify\s*=\s*False|\bssl\._create_unverified_context|\b(?:verify_mode|cert_reqs)\s*=\s*ssl\.CERT_NONE', unless: 'jwt\.decode|\bdef '}
      - {in: [javascript], keywords: [unauthorized], pattern: '\brejectUnauthorized\s*[:=]\s*false|\bNODE_TLS_REJECT_UNAUTHORIZED\s*=\s*["'']?0'}
      - {in: [java], keywords: [hostname], pattern: '\bNoopHostnameVerifier(?:\.INSTANCE|\()|\bALLOW_ALL_HOSTNAME_VERIFIER\b|[hH]ostnameVerifier\(\s*\(\w+, *\w+\)\s*->\s*true'}
      - {in: [csharp], keywords: [ServerCertificate], pattern: '\bServerCertificate\w*Callback\s*\+?=.*=>\s*true|\bDangerousAcceptAnyServerCertificateValidator'}
      - {in: [ruby], keywords: [verify_none], pattern: '(?:[^=!]=|:|=>)\s*OpenSSL::SSL::VERIFY_NONE'}
      - {in: [php], keywords: [curlopt_ssl_verify], pattern: '\bCURLOPT_SSL_VERIFY(?:PEER|HOST)\s*(?:,|=>)\s*(?i:false|0)'}
      - {in: [rust], keywords: [danger_accept], pattern: '\.danger_accept_invalid_(?:certs|hostnames)\(true'}
      - {in: [shell], keywords: [curl, wget], pattern: &download '\bcurl\s(?:[^|;&]*\s)?(?:-[sSLfv]*k[sSLfvO]*|--insecure)\s|\bwget\s[^|;&]*--no-check-certificate', unless: &local 'localhost|127\.0\.0\.1'}
      - {in: [dockerfile], at: stage.RUN, has: *download, not: *local}
      - {in: [dockerfile], at: stage.ENV, has: '\bNODE_TLS_REJECT_UNAUTHORIZED[= ]"?0|\bGIT_SSL_NO_VERIFY[= ]"?(?:1|true)'}
      - {in: [kubernetes], at: '**.insecureSkipTLSVerify|insecure-skip-tls-verify|insecureSkipVerify', is: 'true'}
    examples:
      - file: main.go
        hit: ["c := &tls.Config{InsecureSkipVerify: true}"]
        miss: ["// InsecureSkipVerify: true", 'log.Print("do not set InsecureSkipVerify: true")', "c.InsecureSkipVerify = opts.Insecure"]
      - {file: a.py, hit: ["requests.get(url, verify=False)"], miss: ["def load(path, verify=False):"]}
      - {file: a.ts, hit: ["new Agent({rejectUnauthorized: false})"]}
      - {file: A.java, hit: ["b.setSSLHostnameVerifier(NoopHostnameVerifier.INSTANCE);"], miss: ["import org.apache.http.conn.ssl.NoopHostnameVerifier;"]}
      - {file: A.cs, hit: ["h.ServerCertificateCustomValidationCallback = (a, b, c, d) => true;"]}
      - {file: a.rb, hit: ["http.verify_mode = OpenSSL::SSL::VERIFY_NONE"]}
      - {file: a.php, hit: ["curl_setopt($c, CURLOPT_SSL_VERIFYPEER, false);"]}
      - {file: a.rs, hit: ["builder.danger_accept_invalid_certs(true)"]}
      - {file: a.sh, hit: ["curl -sk https://example.com"], miss: ["curl -k https://localhost:8443", "curl https://example.com | sort -k 2"]}
      - {file: Dockerfile, hit: ["FROM debian\nRUN wget --no-check-certificate https://example.com/a"]}

  - id: tls-obsolete
    domain: data
    level: warning
    cwe: CWE-326
    message: SSL, TLS 1.0 or TLS 1.1 is allowed.
    remedy: Require TLS 1.2 or later.
    match:
      - {in: [nginx], at: '**.ssl_protocols', has: 'SSLv|TLSv1(?:\.1)?(?:\s|$)'}
      - {in: [terraform], at: 'resource.**.min_tls_version|minimum_tls_version|minimum_protocol_version', is: 'TLS1_[01]|1\.[01]|SSLv3|TLSv1(\.1)?_2016'}
      - {in: [go], keywords: [MinVersion], pattern: '\bMinVersion\s*[:=]\s*tls\.Version(?:SSL30|TLS1[01])'}
    examples:
      - {file: nginx.conf, hit: ["ssl_protocols TLSv1 TLSv1.2;"], miss: ["ssl_protocols TLSv1.2 TLSv1.3;"]}
      - {file: main.tf, hit: ['resource "azurerm_storage_account" "a" { min_tls_version = "TLS1_0" }']}
      - {file: main.go, hit: ["tls.Config{MinVersion: tls.VersionTLS10}"]}

  - id: plaintext-transport
    domain: data
    level: warning
    cwe: CWE-319
    message: Data or code travels without encryption.
    remedy: Use TLS, and redirect or refuse plain connections.
    match:
      - {in: [terraform], at: 'resource.**.transit_encryption_enabled|enable_https_traffic_only|https_traffic_only_enabled|https_only|ssl_enforcement_enabled|require_ssl', is: 'false'}
      - {in: [terraform], at: 'resource.**.viewer_protocol_policy', is: allow-all}
      - {in: [terraform], at: 'resource.aws_lb_listener|aws_alb_listener.*', with: [{at: protocol, is: HTTP}, {at: default_action.type, is: forward}]}
      - {in: [dockerfile], at: stage.RUN|ADD, has: '(?:^|\b(?:curl|wget)\s[^|;&]*)http://[\w.-]+\.[a-z]{2,}/', not: 'sha\d+sum|--checksum|gpg .*--verify'}
      - in: [python, javascript, go]
        keywords: ['http://']
        pattern: '\b(?:requests\.(?:get|post|put)|urlopen|fetch|axios(?:\.\w+)?|http\.(?:Get|Post))\(\s*f?["''`]http://[\w.-]+\.(?:com|net|org|io)\b'
        unless: 'example\.(?:com|net|org)'
    examples:
      - file: main.tf
        hit: ["resource \"aws_lb_listener\" \"a\" {\nprotocol = \"HTTP\"\ndefault_action { type = \"forward\" }\n}", 'resource "azurerm_linux_web_app" "a" { https_only = false }']
        miss: ["resource \"aws_lb_listener\" \"a\" {\nprotocol = \"HTTP\"\ndefault_action { type = \"redirect\" }\n}"]
      - {file: Dockerfile, hit: ["FROM debian\nRUN curl -O http://example.com/a.tgz"], miss: ["FROM debian\nRUN curl http://localhost/ready"]}
      - {file: a.py, hit: ['requests.post("http://api.acme.com/login", data)'], miss: ['requests.get("http://localhost:8080/")']}

  - id: plaintext-rpc
    domain: data
    level: note
    cwe: CWE-319
    message: A gRPC channel is opened without TLS. Unless a service mesh encrypts it, the network can read it.
    remedy: Give the channel TLS credentials.
    match:
      - {in: [go], keywords: [insecure], pattern: '\bgrpc\.WithInsecure\(|\bWithTransportCredentials\(insecure\.NewCredentials\(', unless: &loopback 'localhost|127\.0\.0\.1|unix:|bufconn'}
      - {in: [python], keywords: [insecure_channel], pattern: '\bgrpc\.(?:aio\.)?insecure_channel\(', unless: *loopback}
      - {in: [javascript], keywords: [createInsecure], pattern: '\bcredentials\.createInsecure\(', unless: *loopback}
      - {in: [java], keywords: [usePlaintext], pattern: '\.usePlaintext\(', unless: *loopback}
    examples:
      - {file: main.go, hit: ["grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))"]}
      - {file: a.py, hit: ["grpc.insecure_channel(address)"], miss: ["grpc.insecure_channel('localhost:8080')"]}
      - {file: a.js, hit: ["new Client(address, grpc.credentials.createInsecure())"]}
      - {file: A.java, hit: ["builder.usePlaintext().build();"]}

  - id: secret-in-log
    domain: data
    level: warning
    cwe: CWE-532
    message: A value named like a credential is written to a log.
    remedy: Leave the value out, and log an identifier instead.
    match:
      - in: [python, javascript, go, java, csharp, ruby, php]
        keywords: [password, passwd, secret, token, api_key, apikey, private_key, privatekey]
        pattern: '(?i)\b(?:console|_?log|_?logger|logging|slog)\.(?:log)?(?:log|debug|info|information|warn|warning|error|print|trace)(?:f|ln)?\((?:(?:[^"''`]|"[^"]*"|''[^'']*'')*[,+%]\s*)?(?:[\w$.]*(?:password|passwd|client_?secret|secret_?key|api_?key|(?:access|auth|refresh)_?token|private_?key)\s*[,)+]|(?:f["'']|`|\$")[^"`]*\{[\w.]*(?:password|passwd|client_?secret|secret_?key|api_?key|(?:access|auth|refresh)_?token|private_?key)\})'
        unless: '(?i)\b(?:has|is|use|err|masked|redacted|hashed)\w*(?:password|key|token|secret)\s*[,)}]'
    examples:
      - file: a.py
        hit: ['logger.info("login %s %s", user, password)', 'log.debug(f"key {self.api_key}")']
        miss: ['logger.info("wrong user, password, or code")', 'log.info("set: %s", has_password)', 'log.info("%d", len(password))']
      - {file: a.js, hit: ["console.log(req.body.password)", "console.log(`got ${accessToken}`)"], miss: ["console.log('reset password')"]}

  - id: dynamic-code
    domain: data
    level: warning
    cwe: CWE-95
    message: A string that is not a constant is run as code.
    remedy: Parse the input as data, or choose from a fixed table of functions.
    match:
      - {in: [python], keywords: ['eval(', 'exec('], pattern: '(?:^|[^\w.])(?:eval|exec)\(\s*(?:[A-Za-z_]|["''].*["'']\s*(?:\+|%|\.format))', unless: '\bdef (?:eval|exec)|\bexec\((?:compile\(|open\(|\w+\.read\(\))'}
      - {in: [javascript], keywords: ['eval(', 'new function(', 'runin'], pattern: '(?:(?:^|[^\w.$])eval|\bvm\.runIn(?:New|This)?Context|\bnew Function)\(\s*(?:[A-Za-z_]|`[^`]*\$\{|["''].*["'']\s*\+)', unless: '\beval\([\w, ]*(?::|\)\s*\{)'}
      - {in: [php, ruby], keywords: ['eval('], pattern: '(?:^|[^\w.>:$])eval\(\s*(?:[$@a-z]|".*(?:\$|#\{))', unless: '\b(?:def|function) eval'}
    examples:
      - file: a.py
        hit: ["x = eval(request.args['q'])"]
        miss: ["model.eval()", "ast.literal_eval(text)", "def eval(self):", "print('never eval(text)')"]
      - {file: a.js, hit: ["const n = eval(req.body.n)"], miss: ["page.$eval(selector)", "eval('require')"]}
      - {file: a.php, hit: ["eval($_GET['c']);"]}

  - id: shell-command-built
    domain: data
    level: warning
    cwe: CWE-78
    message: A shell command is put together from variables.
    remedy: Start the program directly, with its arguments as a list.
    match:
      - in: [python]
        keywords: [os.system, os.popen, 'shell']
        pattern: '\bos\.(?:system|popen)\(\s*(?:[A-Za-z_]|["''].*["'']\s*(?:\+|%|\.format))|\b(?:subprocess\.\w+|Popen|check_output)\(\s*(?:[A-Za-z_]|["''].*["'']\s*(?:\+|%|\.format)).*\bshell\s*=\s*True'
      - {in: [javascript], keywords: ['exec(', 'execSync('], pattern: '(?:^|[^\w.]|\b(?:child_process|childProcess|cp)\.)exec(?:Sync)?\(\s*(?:`[^`]*\$\{|["''][^"'']*["'']\s*\+|req\.)'}
      - {in: [go], keywords: [exec.Command], pattern: '\bexec\.Command(?:Context)?\((?:\w+, *)?"(?:/bin/)?(?:ba)?sh", *"-c", *(?:fmt\.Sprintf|"[^"]*"\s*\+|[a-z])'}
      - {in: [php], keywords: [exec, system, passthru, popen], pattern: '(?:^|[^\w>:$])(?:shell_exec|exec|system|passthru|popen)\(\s*[^)]*\$', unless: 'escapeshell|\bfunction \w*(?:exec|system)'}
      - {in: [ruby], keywords: [system, exec], pattern: '(?:^|[^\w.])(?:system|exec)[( ]\s*"[^"]*#\{', unless: '(?i)shellescape|shellwords'}
      - {in: [java], keywords: ['.exec('], pattern: '\bgetRuntime\(\)\.exec\(.*"\s*\+'}
    examples:
      - file: a.py
        hit: ["os.system('ping ' + host)", "subprocess.run(f'ls {d}', shell=True)"]
        miss: ["os.system('clear')", "subprocess.run(['ls', d])", "subprocess.run('ls | wc', shell=True)"]
      - {file: a.js, hit: ["exec('ping ' + host, done)"], miss: ["pattern.exec(`a${b}`)"]}
      - {file: a.go, hit: ['exec.Command("sh", "-c", "ls "+dir)'], miss: ['exec.Command("sh", "-c", "ls | wc")']}
      - {file: a.php, hit: ["shell_exec('ping ' . $host);"], miss: ["$db->exec($sql);"]}
      - {file: a.rb, hit: ['system("cp #{name} /tmp")']}
      - {file: A.java, hit: ['Runtime.getRuntime().exec("ping " + host);']}

  - id: sql-built
    domain: data
    level: warning
    cwe: CWE-89
    message: A value is pasted into the text of an SQL query.
    remedy: Pass values as bound parameters.
    match:
      # Only a value's position counts, after a comparison: table names cannot be bound.
      - in: [python]
        keywords: [where]
        pattern: '(?i)\bf["''](?:select|update|delete)\b.*\bwhere\b.*(?:=|\blike)\s*["'']?%?\{|["''](?:select|update|delete)\b.*\bwhere\b.*(?:=|\blike)\s*(?:''%?"\s*\+|["'']\s*\+|''?(?:%s|\{\w*\}).*["'']\s*(?:%|\.format\())'
      - in: [javascript, java, csharp, go]
        keywords: [where]
        pattern: '(?i)["''](?:select|update|delete)\b.*\bwhere\b.*(?:=|\blike)\s*(?:''%?)?["'']\s*\+\s*\w|(?:^|[(=]\s*)`(?:select|update|delete)\b.*\bwhere\b.*(?:=|\blike)\s*''?%?\$\{|\bSprintf\("(?:select|update|delete)\b.*\bwhere\b.*(?:=|\blike)\s*''%'
      - in: [php, ruby]
        keywords: [where]
        pattern: '(?i)"(?:select|update|delete)\b.*\bwhere\b.*(?:=|\blike)\s*''?%?(?:\{?\$[a-z_]|#\{|"\s*\.\s*\$)|\.where\(\s*"[^"]*#\{params'
    examples:
      - file: a.py
        hit: ['db.execute(f"SELECT * FROM t WHERE id = {id}")', 'q = "SELECT * FROM t WHERE name = ''%s''" % name']
        miss: ['db.execute("SELECT * FROM t WHERE id = %s", (id,))', 'db.execute(f"SELECT * FROM {table} WHERE id = ?", (id,))']
      - file: a.js
        hit: ["db.query(`SELECT * FROM t WHERE a = '${a}'`)", "q = \"SELECT a FROM t WHERE b='\" + b + \"'\""]
        miss: ["sql`SELECT * FROM t WHERE a = ${a}`"]
      - {file: a.php, hit: ["$q = \"SELECT a FROM t WHERE id = '$id'\";"], miss: ['$q = "SELECT a FROM t WHERE id = $1";']}

  - id: unsafe-deserialization
    domain: data
    level: warning
    cwe: CWE-502
    message: This decoder builds arbitrary objects, so whoever supplies its input can run code.
    remedy: Use a format that holds only data, such as JSON, or the library's safe loader.
    match:
      - {in: [python], keywords: [pickle., yaml., dill.], pattern: '\b(?:c?[pP]ickle|dill)\.loads?\(|\bjsonpickle\.decode\(|\byaml\.(?:unsafe_load\(|load(?:_all)?\((?:[^,]*$|.*\b(?:Unsafe|C)?Loader\s*\)))', unless: 'Safe|BaseLoader|FullLoader'}
      - {in: [java], keywords: [ObjectInputStream, XMLDecoder], pattern: '\bnew (?:ObjectInputStream|XMLDecoder)\('}
      - {in: [csharp], keywords: [BinaryFormatter, TypeNameHandling], pattern: '\bnew BinaryFormatter\(|\bTypeNameHandling\.All\b'}
      - {in: [ruby], keywords: [marshal.load, unsafe_load], pattern: '\bMarshal\.load\(|\bYAML\.unsafe_load\(', unless: 'Marshal\.dump'}
      - {in: [php], keywords: [unserialize], pattern: '\bunserialize\(.*\$_(?:GET|POST|COOKIE|REQUEST)', unless: allowed_classes}
      - {in: [javascript], keywords: [unserialize], pattern: '\bserialize\.unserialize\('}
    examples:
      - file: a.py
        hit: ["pickle.loads(body)", "yaml.load(body)", "yaml.load(body, Loader=yaml.Loader)"]
        miss: ["yaml.safe_load(body)", "yaml.load(body, Loader=yaml.SafeLoader)"]
      - {file: A.java, hit: ["new ObjectInputStream(in).readObject();"]}
      - {file: A.cs, hit: ["var f = new BinaryFormatter();"]}
      - {file: a.rb, hit: ["Marshal.load(params[:user])"], miss: ["Marshal.load(Marshal.dump(a))"]}
      - {file: a.php, hit: ["unserialize($_COOKIE['u']);"]}
      - {file: a.js, hit: ["serialize.unserialize(text)"]}
