import { Duplex } from 'node:stream'
import t from 'tap'
import { parseHex } from '../../../src/cli/parse-hex.ts'
import { encode } from '../../../src/iso/codec/index.ts'
import { defineDialect, loadDialect } from '../../../src/iso/dialect/dialect.ts'
import { replyTo } from '../../../src/iso/message.ts'
import { FramedConnection } from '../../../src/iso/transport/framed-connection.ts'
import { defaultFraming, findHeaderFormatError, frameMessage } from '../../../src/iso/transport/framing.ts'
import { flushIo, ManualClock } from '../../support/manual-clock.ts'

const asciiDialect = loadDialect('iso87-ascii')
const hexBitmapDialect = defineDialect({ extend: 'iso87-ascii', bitmap: 'hex' })
const echoRequest = { mti: '0800', fields: { 7: '0107050000', 11: '000001', 70: '301' } }
const echoHex = '303830308220000000000000040000000000000030313037303530303030303030303031333031'
const toHex = (text) => Buffer.from(text).toString('hex')
const buildWire = (framing, dialect = asciiDialect) => ({
  dialect,
  framing: { ...defaultFraming, ...framing },
})

const base24Framing = { header: toHex('ISO006000020'), trailer: '03' }
const base24Frame = `0044${toHex('ISO0060000200800822000000000000004000000000000000107050000000001301')}03`
const visaFraming = {
  uncountedHeader: '0000',
  header: '1601020000111111222222'.padEnd(44, '0'),
  headerFormat: 'visa',
}
const visaFrame = `003d0000160102003d1111112222220000000000000000000000${echoHex}`

/** Passes `inputHex` to a connection that approves every message, and returns what happened. */
async function receiveHex(wire, inputHex) {
  const events = { messages: [], errors: [], outputHex: '' }
  const socket = new Duplex({
    read() {},
    write(chunk, _encoding, done) {
      events.outputHex += chunk.toString('hex')
      done()
    },
  })
  new FramedConnection(socket, {
    clock: new ManualClock(),
    wire,
    onMessage(message, sendResponse, _connection, bytes) {
      t.same(bytes, encode(wire.dialect, message), 'the handler gets the bytes from the MTI on')
      events.messages.push(message)
      sendResponse(replyTo(message, { 39: '00' }))
    },
    onUndecodable: (_error, explanation) => events.errors.push(explanation),
    onEnd: (reason) => events.errors.push(reason),
  })
  socket.push(parseHex(inputHex))
  await flushIo()
  return events
}

for (const [description, wire, frameHex] of [
  ['a counted trailer', buildWire(base24Framing, hexBitmapDialect), base24Frame],
  ['an uncounted header', buildWire({ uncountedHeader: '0000' }), `00270000${echoHex}`],
  [
    'an uncounted header with includesLength',
    buildWire({ uncountedHeader: 'abcd', includesLength: true }),
    `0029abcd${echoHex}`,
  ],
  ['a Visa header', buildWire(visaFraming), visaFrame],
]) {
  t.test(`${description} is written and read`, async (t) => {
    t.equal(frameMessage(wire, echoRequest).toString('hex'), frameHex)
    t.match(await receiveHex(wire, frameHex + frameHex), {
      messages: [echoRequest, echoRequest],
      errors: { length: 0 },
    })
  })
}

t.test("a response has the configured header, or with echoed its request's", async (t) => {
  for (const [headerFormat, expected] of [
    ['fixed', 'ISO025000077'],
    ['echoed', 'ISO006000020'],
  ]) {
    const wire = buildWire({ header: toHex('ISO025000077'), headerFormat, trailer: '03' }, hexBitmapDialect)
    t.match(
      (await receiveHex(wire, base24Frame)).outputHex,
      new RegExp(`^0046${toHex(`${expected}0810`)}.*03$`),
    )
  }
})

t.test("a Visa response swaps the stations, keeps the request's flags, and has its own length", async (t) => {
  const { outputHex } = await receiveHex(
    buildWire(visaFraming),
    `003d0000160102003d3333334444440102030405060708090a0b${echoHex}`,
  )
  t.match(outputHex, /^003f0000160102003f4444443333330102030405060708090a0b30383130/)
})

t.test('a Visa reject is reported with its code, and its message is not processed', async (t) => {
  const rejectHeader = `${'1a81020057222222111111'.padEnd(44, '0')}80000170`
  const { messages, errors } = await receiveHex(
    buildWire(visaFraming),
    `00570000${rejectHeader}${visaFrame.slice(8)}${visaFrame}`,
  )
  t.same(errors, ['the peer rejected a message with Visa reject code 0170'])
  t.same(messages, [echoRequest], 'only the next frame')
})

t.test('a keep-alive is sent back only with echoKeepAlive', async (t) => {
  t.equal((await receiveHex(buildWire(visaFraming), '00000000')).outputHex, '')
  t.equal(
    (await receiveHex(buildWire({ ...visaFraming, echoKeepAlive: true }), '00000000')).outputHex,
    '00000000',
  )
})

t.test('a mismatch names the setting that would read the frame', async (t) => {
  for (const [wire, frameHex, expected] of [
    [buildWire({}), `00270000${echoHex}`, /uncountedHeader: "0000" }/],
    [buildWire({}), visaFrame, /uncountedHeader: "0000", headerFormat: visa/],
    [buildWire({ uncountedHeader: '0000' }), visaFrame, /headerFormat: visa/],
    [buildWire({}), base24Frame, /12-byte header.*`trailer: "03"`/],
    [buildWire({ trailer: '03' }), `0027${echoHex}`, /does not end with `framing.trailer`/],
    [buildWire(visaFraming), `00270000${echoHex}`, /no valid Visa header/],
  ])
    t.match((await receiveHex(wire, frameHex)).errors[0], expected)
})

t.test('headerFormat is validated against the header and the length', async (t) => {
  const findError = (framing) => findHeaderFormatError({ ...defaultFraming, ...framing })
  t.equal(findError(visaFraming), undefined)
  t.match(findError({ headerFormat: 'echoed' }), /needs a header/)
  t.match(findError({ ...visaFraming, length: 'binary4' }), /cannot be binary4/)
  for (const header of [undefined, '1601', '00'.repeat(22), `${visaFraming.header}00`])
    t.match(findError({ ...visaFraming, header }), /22 bytes/)
})
