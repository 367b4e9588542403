format: 1
rules:
  - id: nginx-alias-traversal
    domain: configuration
    level: error
    cwe: CWE-22
    message: The location has no trailing slash and its alias has one, so a request can read the folder above the alias.
    remedy: End both the location and the alias with a slash.
    match:
      - {in: [nginx], at: '**.location', is: '(\^~ )?/\S*[^/\s]', with: [{at: alias, is: '.*/'}]}
    examples:
      - file: site.conf
        hit: ["location /static { alias /srv/app/static/; }"]
        miss: ["location /static/ { alias /srv/app/static/; }", "location = /a { alias /srv/a/; }"]

  - id: nginx-directory-listing
    domain: configuration
    level: warning
    cwe: CWE-548
    message: The server lists the contents of folders.
    remedy: Set autoindex off.
    match:
      - {in: [nginx], at: '**.autoindex', is: 'on'}
    examples:
      - file: nginx.conf
        hit: ["server { autoindex on; }"]
        miss: ["server {\n# autoindex on;\n}"]

  - id: nginx-header-injection
    domain: configuration
    level: warning
    cwe: CWE-113
    message: $uri is already decoded, so a line break in the request's path ends up in the redirect or upstream request.
    remedy: Use $request_uri.
    match:
      - {in: [nginx], at: '**.return|proxy_pass', has: '^(?:30\d |http).*\$(?:document_)?uri\b'}
    examples:
      - file: nginx.conf
        hit: ["server { return 301 https://$host$uri; }"]
        miss: ["server { return 301 https://$host$request_uri; try_files $uri /; }"]

  - id: debug-enabled
    domain: configuration
    level: warning
    cwe: CWE-489
    message: A debug mode is on, which shows internals to visitors or lets them run code.
    remedy: Switch it off by default, and on only from a developer's own environment.
    match:
      - {in: [python], keywords: [debug], pattern: '^DEBUG\s*=\s*True\b|\.run\(.*\bdebug\s*=\s*True|^app\.(?:debug|config\[.DEBUG.\])\s*=\s*True', unless: 'host\s*=\s*.(?:127\.0\.0\.1|localhost)'}
      - {in: [php], keywords: [display_errors, wp_debug], pattern: 'ini_set\(\s*.display_errors.\s*,\s*.?(?i:1|on|true)|define\(\s*.WP_DEBUG.\s*,\s*true'}
      - {in: [settings], keywords: [exposure.include], pattern: '^management\.endpoints\.web\.exposure\.include\s*[=:]\s*["'']?\*'}
      - {in: [dockerfile], at: final.ENV, has: '(?i)\b(?:FLASK_DEBUG|APP_DEBUG|DJANGO_DEBUG)[= ]"?(?:1|true)\b'}
      - {in: [dockerfile], at: final.ENV|CMD|ENTRYPOINT, has: '--inspect(?:-brk)?=0\.0\.0\.0|jdwp=\S*address=(?:\*|0\.0\.0\.0):'}
      - {in: [kubernetes], at: '**.env', with: [{at: value, is: '1|true'}, {at: name, is: '(FLASK|APP|DJANGO)_DEBUG'}]}
    examples:
      - file: app.py
        hit: ["DEBUG = True", "app.run(host='0.0.0.0', debug=True)"]
        miss: ["# DEBUG = True", "\"\"\"\nDEBUG = True\n\"\"\"", "DEBUG = env('DEBUG')", "if local:\n    DEBUG = True", "app.run(debug=True, host='127.0.0.1')"]
      - {file: index.php, hit: ["<?php ini_set('display_errors', 1);"]}
      - {file: application.properties, hit: ["management.endpoints.web.exposure.include=*"]}
      - {file: Dockerfile, hit: ["FROM python\nENV FLASK_DEBUG=1", "FROM node\nCMD node --inspect=0.0.0.0 a.js"]}

  - id: cors-any-origin
    domain: configuration
    level: note
    cwe: CWE-942
    message: Any web site may read these responses, which matters if the network alone protects them.
    remedy: List the origins that need access.
    match:
      - in: [javascript, python, go, java, csharp, php, ruby]
        keywords: [access-control-allow-origin]
        pattern: '(?i)["'']Access-Control-Allow-Origin(?:["'']\]?\s*[,:=]>?\s*["'']|: *)\*'
      - {in: [javascript], keywords: ['cors('], pattern: '\.use\(\s*cors\(\s*(?:\)|\{\s*origin:\s*["'']\*)'}
      - {in: [python], keywords: [cors, allow_origins], pattern: '\bCORS_(?:ORIGIN_ALLOW_ALL|ALLOW_ALL_ORIGINS)\s*=\s*True|\bCORS\(\s*app\s*\)|\ballow_origins\s*=\s*\[\s*["'']\*'}
      - {in: [go], keywords: [origins], pattern: '\bAllow(?:ed)?Origins:\s*\[\]string\{"\*"|\bAllowAllOrigins\s*[:=]\s*true'}
      - {in: [java, csharp], keywords: [origin], pattern: '@CrossOrigin(?:\s*$|\((?:origins\s*=\s*)?"\*")|\.(?:allowedOrigins|addAllowedOrigin)\("\*"|\.AllowAnyOrigin\('}
      - {in: [nginx], at: '**.add_header', is: 'Access-Control-Allow-Origin \*( always)?'}
    examples:
      - file: app.js
        hit: ["res.setHeader('Access-Control-Allow-Origin', '*')", "app.use(cors())"]
        miss: ["res.setHeader('Access-Control-Allow-Origin', 'https://example.com')", "/* app.use(cors()) */"]
      - {file: app.py, hit: ["CORS_ALLOW_ALL_ORIGINS = True"]}
      - {file: main.go, hit: ['cors.Options{AllowedOrigins: []string{"*"}}']}
      - {file: Api.java, hit: ['@CrossOrigin("*")'], miss: ['@CrossOrigin("https://example.com")']}
      - {file: nginx.conf, hit: ["add_header 'Access-Control-Allow-Origin' '*';"]}

  - id: cors-reflected-origin
    domain: configuration
    level: warning
    cwe: CWE-942
    message: The caller's origin is accepted as it comes. With credentials, any site can read a visitor's data.
    remedy: Compare the origin with a fixed list first.
    match:
      - {in: [javascript], keywords: [access-control-allow-origin, 'cors('], pattern: '(?i)["'']Access-Control-Allow-Origin["'']\s*[,:]\s*req(?:uest)?\.(?:headers|get|header)\b|\bcors\(\s*\{.*\borigin:\s*true'}
      - {in: [go, python, java, php], keywords: [access-control-allow-origin], pattern: '["'']Access-Control-Allow-Origin.{1,8}(?:\w+\.(?:Header\.Get|headers|getHeader)|\$_SERVER)\b'}
      - {in: [nginx], at: '**.server|location.add_header', is: 'Access-Control-Allow-Origin \$http_origin( always)?'}
    examples:
      - file: app.js
        hit: ["res.header('Access-Control-Allow-Origin', req.headers.origin)", "app.use(cors({origin: true, credentials: true}))"]
        miss: ["res.header('Access-Control-Allow-Origin', allowed)"]
      - {file: main.go, hit: ['w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))']}
      - file: nginx.conf
        hit: ["location / { add_header Access-Control-Allow-Origin $http_origin; }"]
        miss: ["location / { if ($http_origin = https://example.com) { add_header Access-Control-Allow-Origin $http_origin; } }"]

  - id: token-not-verified
    domain: permissions
    level: warning
    cwe: CWE-347
    message: A signed token is accepted without a check of its signature or expiry.
    remedy: Verify the signature, with a fixed algorithm, and the expiry before trusting any claim.
    match:
      - {in: [python], keywords: [verify_signature, verify_exp, jwt.decode], pattern: '["'']verify_(?:signature|exp)["'']\s*:\s*False|\bjwt\.decode\(.*\bverify\s*=\s*False'}
      - {in: [javascript], keywords: [ignoreExpiration, algorithms], pattern: '\bignoreExpiration\s*:\s*true|\balgorithms\s*:\s*\[[^\]]*["'']none["'']'}
      - {in: [go], keywords: [UnsafeAllowNone], pattern: '\bjwt\.UnsafeAllowNoneSignatureType'}
      - {in: [csharp], keywords: [RequireSignedTokens, ValidateLifetime], pattern: '\b(?:RequireSignedTokens|ValidateLifetime)\s*=\s*false'}
    examples:
      - {file: auth.py, hit: ['jwt.decode(t, options={"verify_signature": False})'], miss: ['jwt.decode(t, key, algorithms=["HS256"])']}
      - {file: auth.js, hit: ["jwt.verify(t, key, {algorithms: ['HS256', 'none']})"]}
      - {file: auth.go, hit: ["return jwt.UnsafeAllowNoneSignatureType, nil"]}
      - {file: Auth.cs, hit: ["ValidateLifetime = false,"]}

  - id: world-writable
    domain: permissions
    level: note
    cwe: CWE-732
    message: Every user of the machine may change this file or folder.
    remedy: Give it to the user who needs it, with a mode such as 750.
    match:
      - {in: [dockerfile], at: final.RUN, has: '\bchmod\s+(?:-\w+\s+)*0?777\s', not: '777\s+/tmp\b'}
      - {in: [python, go, javascript, php, ruby], keywords: [chmod], pattern: '\b[cC]hmod(?:Sync)?\(.*\b0o?777\s*[,)]', unless: '&\s*0o?777'}
    examples:
      - {file: Dockerfile, hit: ["FROM debian\nRUN chmod -R 777 /app"], miss: ["FROM debian\nRUN chmod 1777 /scratch"]}
      - {file: a.py, hit: ["os.chmod(path, 0o777)"], miss: ["os.chmod(path, mode & 0o777)"]}
