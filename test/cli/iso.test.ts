import { execFile } from 'node:child_process'
import { join } from 'node:path'
import t from 'tap'
import { defaultFraming, encode, replyTo } from '../../src/iso/index.ts'
import { listen } from '../../src/iso/transport/server.ts'
import { systemClock } from '../../src/runtime/clock.ts'
import { systemNetwork } from '../../src/runtime/network.ts'
import { asciiPurchase, bcdPurchase, fixturesDir, formatHex, terminalPurchase } from '../iso/fixtures.ts'
import { createCertificates } from '../support/certificates.ts'
import { createRecordingLog } from '../support/recording-log.ts'

t.jobs = 4

const main = join(import.meta.dirname, '../../src/cli/main.ts')

function runIso(args, input = '') {
  return new Promise((resolve) => {
    const options = { env: { ...process.env, NODE_OPTIONS: '' } }
    const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr })
    execFile(process.execPath, [main, 'iso', ...args], options, done).stdin.end(input)
  })
}

const hex = formatHex(asciiPurchase.bytes)
const json = JSON.stringify(asciiPurchase.message)
const cardData = /4111111111111111|2812|0123456789ABCDEF/

t.test('decode prints a masked table, with chip data opened', async (t) => {
  const { stdout } = await runIso(['decode', hex])
  t.match(stdout, /^MTI +Financial request +0200$/m)
  t.match(stdout, /^2 +Primary account number \(PAN\) +411111\*{6}1111$/m)
  t.match(stdout, /^ {2}9F02 +Amount, authorized +000000125000$/m)
  t.match(stdout, /^ {2}5A +Application PAN +411111\*{6}1111$/m)
  t.notMatch(stdout, cardData)
})

t.test('decode --json masks too, and encode rejects masked values', async (t) => {
  const { stdout } = await runIso(['decode', '--json', hex])
  t.match(JSON.parse(stdout), { mti: '0200', fields: { 4: '000000125000', 55: '****' } })
  t.notMatch(stdout, cardData)
  t.match(await runIso(['encode', stdout]), { code: 1, stderr: /field 2 is masked/ })
})

t.test('pasted hex round-trips through decode and encode', async (t) => {
  const dialect = ['--dialect', join(fixturesDir, 'dialects/bcd-terminal.yaml')]
  const pasted = formatHex(terminalPurchase.bytes).toLowerCase().replaceAll(/../g, '0x$&,\r\n')
  const decoded = await runIso(['decode', ...dialect, '--json', '--unmasked', '-'], pasted)
  t.strictSame(JSON.parse(decoded.stdout), terminalPurchase.message)
  t.equal(
    (await runIso(['encode', ...dialect, '-'], decoded.stdout)).stdout,
    `${formatHex(terminalPurchase.bytes)}\n`,
  )
})

t.test('the framing flags take and give a whole frame', async (t) => {
  const flags = ['--dialect', 'iso87-bcd', '--length', 'bcd2', '--tpdu', '6000010000']
  const frame = '0018 6000010000 0800 0020000000000000 000001'
  const encoded = await runIso(['encode', ...flags, '{"mti":"0800","fields":{"011":"000001"}}'])
  t.equal(encoded.stdout.trim(), frame.replaceAll(' ', ''))
  t.equal(
    (await runIso(['decode', ...flags, '--json', ...frame.split(' ')])).stdout,
    '{"mti":"0800","fields":{"11":"000001"}}\n',
  )
  t.match(await runIso(['decode', frame]), { code: 1, stderr: /iso87-bcd would read it.*bcd2.*TPDU/ })
  t.match(await runIso(['decode', '--length', 'binary2', frame]), { code: 1, stderr: /not one frame.*bcd2/ })
})

t.test("a peer's control characters do not reach the terminal", async (t) => {
  const fields = { 62: '\x1b[2J\x9b\n' }
  const sent = formatHex(encode(asciiPurchase.dialect, { mti: '0110', fields }))
  t.match((await runIso(['decode', sent])).stdout, '\\u001b[2J\\u009b\\u000a')
  const { stdout } = await runIso(['decode', '--json', sent])
  t.notMatch(stdout.trimEnd(), /\p{Cc}/u)
  t.strictSame(JSON.parse(stdout).fields, fields)
})

t.test('bad input is rejected without being quoted', async (t) => {
  const faults = [
    [['encode', json.slice(0, -1)], /not valid JSON/],
    [['encode', '{"mti":"0100","2":"4111111111111111"}'], /has "mti" and "fields"/],
    [['encode', '{"mti":"0100","fields":{"4111111111111111":"1"}}'], /from 2 to 128/],
    [['decode', hex.slice(0, -2)], /field 55 at offset \d+ is truncated/],
    [['decode', '--tpdu', '60', hex], /10 hex digits/],
    [['decode', '--length', 'two', hex], /binary2, binary4, bcd2, ascii4/],
  ]
  for (const [args, stderr] of faults) {
    const result = await runIso(args)
    t.match(result, { code: 1, stdout: /^$/, stderr })
    t.notMatch(result.stderr, cardData)
  }
})

const approve = (message, reply) => reply(replyTo(message, { 2: message.fields[2], 39: '00' }))

async function startHost(t, options = {}) {
  const listener = await listen({
    network: systemNetwork,
    clock: systemClock,
    log: createRecordingLog(),
    address: { host: '127.0.0.1', port: 0 },
    wire: { dialect: asciiPurchase.dialect, framing: defaultFraming },
    onMessage: approve,
    ...options,
  })
  t.teardown(() => listener.destroy())
  return ['send', '--port', String(listener.address.port), '--json']
}

t.test('send shows the response to JSON or hex, masked', async (t) => {
  const framing = { length: 'ascii4', includesLength: true, tpdu: '6000010000' }
  const send = await startHost(t, { wire: { dialect: bcdPurchase.dialect, framing } })
  const flags = ['--dialect', 'iso87-bcd', '--length', 'ascii4', '--includes-length', '--tpdu', framing.tpdu]
  for (const message of [json, formatHex(bcdPurchase.bytes)]) {
    const { stdout } = await runIso([...send, ...flags, message])
    t.match(JSON.parse(stdout), { mti: '0210', fields: { 2: '411111******1111', 39: '00' } })
  }
})

t.test("send responds to the host's echo, and ignores another request's response", async (t) => {
  const send = await startHost(t, {
    onMessage(message, reply) {
      if (message.mti === '0810') return approve(asciiPurchase.message, reply)
      reply(replyTo(message, { 11: '999999', 39: '05' }))
      reply({ mti: '0800', fields: { 11: '000001', 70: '301' } })
    },
  })
  t.match(await runIso([...send, json]), { code: 0, stdout: /"39":"00"/, stderr: /Ignored a 0210/ })
})

t.test('send says whether the message may have been acted on', async (t) => {
  const silent = await startHost(t, { onMessage() {} })
  t.match(await runIso([...silent, '--timeout-ms', '700', json]), {
    code: 1,
    stderr: /no response within.*may have acted/,
  })
  const closingHost = await startHost(t, {
    onMessage: (_message, _reply, connection) => connection.destroy(),
  })
  t.match(await runIso([...closingHost, json]), {
    code: 1,
    stderr: /closed without a response.*may have acted/,
  })
})

t.test('send over mutual TLS verifies the host', async (t) => {
  const { ca, server, client } = await createCertificates()
  const dir = t.testdir({ ca, ...client })
  const buildFileFlag = (name) => [`--${name}`, join(dir, name)]
  const send = await startHost(t, { tls: { ca, ...server } })
  t.match(await runIso([...send, ...['ca', 'cert', 'key'].flatMap(buildFileFlag), json]), {
    code: 0,
    stdout: /"39":"00"/,
  })
  t.match(await runIso([...send, '--tls', json]), { code: 1, stderr: /certificate.*nothing was sent/ })
  t.match(await runIso([...send, ...buildFileFlag('ca'), json]), {
    code: 1,
    stderr: /closed without a response/,
  })
})
