import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import t from 'tap'
import { initDirectory } from '../../src/config/init.ts'
import { loadConfig } from '../../src/config/load-config.ts'
import { masterKeyVariable, readMasterKey } from '../../src/config/master-key.ts'
import { resolveIssuerSettings } from '../../src/config/resolve-issuers.ts'
import { resolveDaemonSettings } from '../../src/config/resolve-settings.ts'
import { writeCertificateFiles } from '../support/certificates.ts'
import { writeConfig } from '../support/scenario.ts'

delete process.env[masterKeyVariable]
const path = await writeConfig(t, { postgres: undefined })
const directory = dirname(path)
const { paths } = await writeCertificateFiles(t)

/** Runs all startup validation on `text`, and opens no socket. */
function loadSettings(text) {
  writeFileSync(path, text)
  const config = loadConfig(path)
  return { config, ...resolveDaemonSettings(config) }
}

const minimal = `dataDir: ./data
issuers:
  - name: main
    host: 127.0.0.1
    port: 8583
    confirm: inquiry
`
const withIssuer = (...lines) => minimal + lines.map((line) => `    ${line}\n`).join('')
const withTop = (line) => `${minimal}${line}\n`
const withListener = (keys) => withTop(`acquirers: [{ client: bank-a, port: 9583, ${keys} }]`)
const withSecondIssuer = (keys) => withTop(`  - { host: 127.0.0.1, port: 8584, confirm: inquiry, ${keys} }`)

t.test('paths are relative to the configuration file, and listeners default to loopback', async (t) => {
  writeFileSync(join(directory, 'bank.yaml'), 'extend: iso87-bcd\ncvvField: 126\n')
  const { config, http, acquirers } = loadSettings(withListener('dialect: ./bank.yaml'))
  t.equal(config.dataDir, join(directory, 'data'))
  t.same([http.address.host, acquirers[0].address.host], ['127.0.0.1', '127.0.0.1'])
  t.strictSame(loadSettings(withIssuer('dialect: bank.yaml')).issuers[0].profile.messages.cvvPaths, ['126'])
})

t.test('digits keep their leading zeros, and values accept common alternative formats', async (t) => {
  const [issuer] = loadSettings(
    withIssuer(
      'acquirerId: 00123456',
      'purchaseMti: 0200',
      'bins: 05',
      'networkCodes: { signOn: 061 }',
      'responseCodes: { approved: [00, 1E] }',
      'framing: { length: BCD2, includesLength: Yes, tpdu: 60 00 01 00 00, header: 0x0102 }',
      'signOn: FALSE',
      'quietMs: "45000"',
      'recheckMs: 7_200_000',
      'connections: null',
    ),
  ).issuers
  t.hasStrict(issuer, {
    acquirerId: '00123456',
    purchaseMti: '0200',
    bins: ['05'],
    responseCodes: { approved: ['00', '1E'] },
    quietMs: 45_000,
    recheckMs: 7_200_000,
    link: { connections: 4, signOn: false, networkCodes: { signOn: '061', echo: '301' } },
  })
  const framing = { length: 'bcd2', includesLength: true, tpdu: '6000010000', header: '0102' }
  t.strictSame(issuer.link.wire.framing, framing)
})

t.test('a file reads the same from Windows, as JSON, and with empty sections', async (t) => {
  const { config } = loadSettings(minimal)
  const json = JSON.stringify({ dataDir: './data', issuers: config.issuers, postgres: null }, null, '\t')
  for (const text of [`\uFEFF${minimal.replaceAll('\n', '\r\n')}`, json, withTop('admin:\nhttp:')])
    t.strictSame(loadSettings(text).config, config)
})

t.test('a file reads the same with CR line ends, with no-break spaces, and in UTF-16', async (t) => {
  const { config } = loadSettings(minimal)
  const utf16 = () => Buffer.from(`\uFEFF${minimal}`, 'utf16le')
  for (const text of [
    `# Ours\n${minimal}`.replaceAll('\n', '\r'),
    minimal.replaceAll(' ', '\u00a0'),
    utf16(),
    utf16().swap16(),
  ])
    t.strictSame(loadSettings(text).config, config)
})

t.test('naming tls is enough to turn it on', async (t) => {
  const resolveTls = (value) => loadSettings(withIssuer(`tls: ${value}`)).issuers[0].link.tls
  t.strictSame(['', 'true', '{}', 'false'].map(resolveTls), [{}, {}, {}, undefined])
})

const { cert, key } = paths.server

t.test('a listener off loopback requires TLS or an allow-list', async (t) => {
  const serverTls = `tls: { cert: ${cert}, key: ${key} }`
  for (const keys of [
    'host: 0.0.0.0',
    'host: "::"',
    'host: gateway.example',
    `host: 192.0.2.1, ${serverTls}`,
  ])
    t.throws(() => loadSettings(withListener(keys)), /acquirers\[0\] listens off loopback.*tls\.ca.*allow/)
  for (const guard of ['allow: 192.0.2.0/24', `tls: { cert: ${cert}, key: ${key}, ca: ${paths.ca} }`])
    t.equal(loadSettings(withListener(`host: 0.0.0.0, ${guard}`)).acquirers.length, 1)
  for (const name of ['http', 'admin']) {
    const buildListenerConfig = (keys) => withTop(`${name}: { host: 0.0.0.0, port: 8443, ${keys} }`)
    t.throws(
      () => loadSettings(buildListenerConfig('')),
      new RegExp(`${name}.host is off loopback.*${name}.tls`),
    )
    for (const guard of [serverTls, 'behindTlsProxy: true'])
      t.equal(loadSettings(buildListenerConfig(guard))[name].address.port, 8443)
  }
})

t.test('an error names the key and the fix', async (t) => {
  writeFileSync(join(directory, 'no-de90.yaml'), 'extend: iso87-ascii\nfields: { 90: null }\n')
  const certificate = readFileSync(cert, 'utf8')
  writeFileSync(join(directory, 'truncated.pem'), `${certificate}\n${certificate.slice(0, 200)}`)
  const invalidConfigs = [
    ['', /dataDir is missing; give a directory.*\n.*issuers is missing/],
    ['- a', /the file must be a section/],
    [minimal.replace(/.*confirm.*/, ''), /issuers\[0\]\.confirm is missing; give inquiry or statement/],
    [minimal.replace('8583', '85830'), /issuers\[0\]\.port must be a whole number from 1 to 65535/],
    [minimal.replace('127.0.0.1', '127.0.0.1:8583'), /issuers\[0\]\.host .* the port goes in port/],
    [minimal.replace('- name', '  name'), /issuers must be a list.*start each item with "- "/],
    [withIssuer('port: 8584'), /not valid YAML: Map keys must be unique at line 7/],
    [withIssuer('quiet_ms: 5'), /issuers\[0\]\.quiet_ms is not a setting; write quietMs/],
    [withTop('colour: red'), /colour is not a setting; use one of dataDir, /],
    ...['30s', 'Infinity', 'false', '30.000', '-1', ''].map((value) => [
      withIssuer(`quietMs: ${value}`),
      /issuers\[0\]\.quietMs must be a whole number/,
    ]),
    [withTop('cardRetentionDays: false'), /cardRetentionDays must be a whole number/],
    [withTop('postgres:'), /postgres must be a URL/],
    [withIssuer('signOn: never'), /signOn must be true or false/],
    [withIssuer('dialect: iso87'), /issuers\[0\]\.dialect .*iso87-ascii/],
    [withIssuer('dialect: no-de90.yaml'), /issuers\[0\]\.dialect .*90.*define it in the dialect/],
    [withIssuer('framing: { tpdu: 600001 }'), /framing\.tpdu must be ten hex digits/],
    [withIssuer('reversalFields: [2, 35]'), /reversalFields has 35, which is never stored/],
    [withIssuer('cvvField: 41'), /cvvField must be a private field/],
    [withIssuer('responseCodes: { approved: [05], declined: [05] }'), /has 05 in both approved and declined/],
    [withIssuer('networkCodes: { echo: 001 }'), /networkCodes must give .* different codes/],
    [withIssuer('tls: { ca: absent.pem }'), /tls\.ca names a file that cannot be read/],
    [withIssuer(`tls: { ca: ${key} }`), /tls\.ca .*give a certificate in PEM/],
    [withIssuer('tls: { ca: truncated.pem }'), /tls\.ca .*give a certificate in PEM/],
    [withIssuer(`tls: { cert: truncated.pem, key: ${key} }`), /tls\.cert .*give a certificate in PEM/],
    [withIssuer(`tls: { cert: ${cert} }`), /tls needs both cert and key/],
    [withIssuer(`tls: { cert: ${cert}, key: ${paths.client.key} }`), /tls\.key .*own private key/],
    [withSecondIssuer('name: main, bins: [5]'), /issuers\[1\] has the name "main", as issuers\[0\] does/],
    [withSecondIssuer('name: other'), /issuers\[1\] has no bins/],
    [withListener('deadlineMs: 60001'), /acquirers\[0\]\.deadlineMs must be .* to 60000/],
    [withListener('allow: [bank.example]'), /allow .*neither an IP address nor a range/],
    [withListener('allow: '), /allow is empty/],
    [
      withListener('profile: iso93, dialect: iso87-ascii'),
      /dialect is of ISO 8583:1987, but the profile is of/,
    ],
    [withIssuer('profile: iso87', 'dialect: iso93-ascii'), /dialect is of ISO 8583:1993, .*extends iso93/],
    [withIssuer('profile: .'), /issuers\[0\]\.profile cannot be used: there is no profile file/],
    [withIssuer('extend: absent'), /issuers\[0\]\.extend cannot be used: there is no profile file/],
    [withIssuer('acquirerId: *id'), /autorizador\.\w+ is not valid YAML: Unresolved alias/],
    [minimal.replace('./data', '!ENV DATA_DIR'), /not valid YAML: Unresolved tag: !ENV at line 1/],
    ...['bins', 'reversalFields', 'matchFields', 'mac', 'pin', 'keyExchange'].map((name) => [
      withIssuer(`${name}:`),
      new RegExp(`issuers\\[0\\]\\.${name} must be a (list|section)`),
    ]),
    [withIssuer('mac: false'), /mac must be a section/],
    [withTop('http: false'), /http must be a section/],
    [withTop('admin: { port: 8080 }'), /admin cannot listen on 127\.0\.0\.1:8080, as http does/],
    [
      withTop('securityModule: { type: payshield, host: "hsm:1500", port: 1500 }'),
      /securityModule\.host must be/,
    ],
    [
      withIssuer('statement: { directory: in }') +
        '  - { name: b, host: 127.0.0.1, port: 1, confirm: inquiry, bins: 5, statement: { directory: in } }',
      /issuers\[1\]\.statement\.directory .*same directory/,
    ],
    [withListener('tls: true'), /acquirers\[0\]\.tls\.cert is missing/],
    [withListener(`tls: { cert: ${cert}, key: ${key}, ca: }`), /tls\.ca must be a file's path/],
  ]
  for (const [text, message] of invalidConfigs) t.throws(() => loadSettings(text), message, String(message))
  t.throws(() => loadConfig(join(directory, 'absent.yaml')), /autorizador init/)
})

t.test('an error never quotes a password', async (t) => {
  for (const line of ['postgres: mysql://a:hunter2@db/x', 'postgres: "postgresql://a:hunter2@db/x']) {
    t.notMatch(t.throws(() => loadSettings(withTop(line))).message, 'hunter2')
  }
})

t.test('an error never quotes a key that was pasted in place of its name', async (t) => {
  const keyHex = '0123456789ABCDEFFEDCBA9876543210'
  const pem = readFileSync(key, 'utf8')
  for (const [text, secret, expected] of [
    [withTop(`masterKeyFile: ${keyHex}${keyHex}`), keyHex, /masterKeyFile.*path, not its contents/],
    [
      withIssuer(`tls: ${JSON.stringify({ cert, key: pem })}`),
      pem.split('\n')[1],
      /tls\.key .*not its contents/,
    ],
    [withIssuer(`mac: { algorithm: cmac, key: ${keyHex} }`), keyHex, /mac\.key .*not the key itself/],
  ]) {
    const { message } = t.throws(() => readMasterKey(loadSettings(text).config), expected)
    t.notOk(message.includes(secret))
  }
})

t.test('init writes a configuration and a key that load, and never overwrites', async (t) => {
  const files = initDirectory(join(directory, 'fresh'))
  const config = loadConfig(files.config)
  const hex = readFileSync(files.masterKey, 'utf8').trim()
  t.equal(resolveIssuerSettings(config)[0].link.name, 'main')
  t.throws(() => initDirectory(join(directory, 'fresh')), /already exists/)
  t.equal(readMasterKey(config).export().toString('hex'), hex)

  writeFileSync(files.masterKey, `\uFEFF${hex.toUpperCase()}\r\n`)
  t.equal(readMasterKey(config).export().toString('hex'), hex)
  writeFileSync(files.masterKey, hex.slice(1))
  t.throws(() => readMasterKey(config), /masterKeyFile.*must be 64 hex digits/)
  t.throws(() => readMasterKey({ ...config, masterKeyFile: undefined }), /masterKeyFile is missing/)
  process.env[masterKeyVariable] = 'ab'.repeat(32)
  t.equal(readMasterKey(config).export().toString('hex'), 'ab'.repeat(32), 'the environment wins')
})
