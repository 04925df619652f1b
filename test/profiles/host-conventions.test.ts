import t from 'tap'
import {
  buildRequest,
  buildReversal,
  connectAcquirer,
  connectRaw,
  formatAmountField,
  startAcquirer,
} from '../acquirer/support.ts'
import { compositeDialect, recordRequests, startWithProfile, writeFiles } from './fixture-files.ts'

t.jobs = 3

for (const [setting, expectedMinor] of [
  [undefined, 125_000],
  ['approved', 100],
]) {
  t.test(
    `with partialApprovalReversal ${setting}, a partial approval is reversed for ${expectedMinor}`,
    async (t) => {
      const scenario = await startWithProfile(t, 'extend: iso87', {
        issuer: { partialApprovalReversal: setting },
      })
      const { shop, waitForState } = scenario
      scenario.addResponseFields({ 4: formatAmountField(100), 39: '10' })
      await waitForState(await shop.pay(), 'REVERSADA')
      const accepted = await shop.pay({ aceptaParcial: true })
      await shop.reverse(accepted)
      await waitForState(accepted, 'REVERSADA')
      t.same(
        scenario.listSentFields('0400').map((fields) => Number(fields[4])),
        [expectedMinor, expectedMinor],
      )
    },
  )
}

for (const [profile, attemptCount] of [
  ['minRepeatIntervalMs: 50000', 1],
  ['maxRepeats: 1', 2],
]) {
  t.test(`${profile} delays the repeat after attempt ${attemptCount} of a reversal`, async (t) => {
    const { shop, simulator, waitForState } = await startWithProfile(t, profile)
    const paid = await shop.pay()
    simulator.emit('96', { count: Infinity, mti: '0400' })
    await shop.reverse(paid)
    const { dueAtMs, history } = await waitForState(
      paid,
      ({ history }) => history.filter(({ mti }) => mti === '0410').length === attemptCount,
    )
    t.ok(dueAtMs - history.findLast(({ event }) => event === 'sent').atMs >= 50_000)
  })
}

const networkByDe3 = `
messages:
  signOn: { fields: { 3: "920000", 70: null } }
  signOff: { fields: { 3: "960000", 70: null } }
  echo: { fields: { 3: "990000", 70: null } }`

t.test('an issuer signs on by DE3', async (t) => {
  const { shop, simulator } = await startWithProfile(t, networkByDe3, { simulator: { networkByDe3: true } })
  t.equal((await shop.pay()).body.estado, 'APROBADA')
  t.equal(simulator.messages({ mti: '0800' })[0].fields[3], '920000')
})

t.test(
  'a listener recognizes network management by DE3 or its own codes, and has fixed responses',
  async (t) => {
    const profile = `
networkCodes: { signOff: "062" }
messages: { signOn: { fields: { 3: "920000", 70: null } } }
respondTo:
  - { mti: "0800", match: { 70: "061" }, fields: { 39: "00" } }
  - { mti: "0620", fields: { 39: "00", 41: HOST } }`
    const { bank } = await startAcquirer(t, {
      listener: { profile: writeFiles(t, { 'pos.yaml': profile })('pos.yaml') },
    })
    const sendRequest = (fields, mti = '0800') =>
      bank.sendRequest({ mti, fields: { 11: '000001', ...fields } })
    for (const fields of [{ 3: '920000' }, { 70: '061' }, { 70: '062' }, { 70: '301' }])
      t.hasStrict((await sendRequest(fields)).fields, { ...fields, 39: '00' })
    t.equal((await sendRequest({ 70: '161' })).fields[39], '40')
    t.hasStrict(await sendRequest({}, '0621'), { mti: '0630', fields: { 39: '00', 41: 'HOST    ' } })
  },
)

t.test("respondTo responds to a host's own requests", async (t) => {
  const respondTo = [{ mti: '0800', match: { 70: '201' }, fields: { 39: '00' } }]
  const scenario = await startAcquirer(t, {
    issuer: { host: undefined, port: undefined, listen: { port: 0 }, signOn: false, respondTo },
    linked: false,
  })
  const host = await connectAcquirer(t, scenario.daemon.addresses.issuers[0].port)
  const sendForCode = (code) => host.sendForCode({ mti: '0800', fields: { 11: `000${code}`, 70: code } })
  t.same(await Promise.all(['201', '301', '161'].map(sendForCode)), ['00', '00', '40'])
})

t.test('an echo whose code equals the default cutoverCode is not a cutover', async (t) => {
  const { gateway } = await startAcquirer(t, { issuer: { networkCodes: { echo: '201' } }, linked: false })
  const request = { mti: '0800', fields: { 11: '000001', 70: '201' } }
  t.equal(gateway.issuers[0].profile.settlement.parseHostRequest(request, 0), undefined)
})

t.test('a DE95 that repeats DE4 is a full reversal', async (t) => {
  const { bank, waitForReversal, listOutstandingAmounts } = await startAcquirer(t)
  const purchase = buildRequest({}, '0200')
  await bank.sendRequest(purchase)
  const buildDe95 = (amount) => `${amount}${'0'.repeat(12)}C00000000C00000000`
  t.equal(
    await bank.sendForCode(buildReversal(purchase, { 95: buildDe95(purchase.fields[4]) }, '0420')),
    '00',
  )
  await waitForReversal()
  t.same(listOutstandingAmounts(), [0])
})

t.test("a listener's widths, subfields and CVV are translated to the issuer's", async (t) => {
  const terminalDialect = `${compositeDialect.replace('lengthSize: 2', 'lengthSize: 3')}  41: { length: 16 }`
  const dialect = writeFiles(t, { 'pos.yaml': terminalDialect })('pos.yaml')
  const profile = 'dialect: dialect.yaml\nmessages: { purchase: { fields: { 62: "CVV{card.cvv}" } } }'
  const scenario = await startWithProfile(t, profile, {
    listener: { dialect, cvvField: '48.92' },
    peer: { dialect },
  })
  const { bank, listSentFields } = scenario
  scenario.addResponseFields({ 48: '0102ok' })
  const terminalId = 'CAJA1'.padEnd(16)
  const response = await bank.sendRequest(buildRequest({ 41: terminalId, 48: '10002ab9200373977001z' }))
  t.hasStrict(listSentFields('0100'), [{ 41: 'CAJA1   ', 48: '1002ab7701z', 62: 'CVV739' }])
  t.hasStrict(response.fields, { 39: '00', 41: terminalId, 48: '01002ok' })
  t.equal(await bank.sendForCode(buildRequest({ 41: 'A'.repeat(16) })), '30')
  t.equal(listSentFields('0100').length, 1)
})

for (const dialect of ['base24', 'postilion']) {
  t.test(`a JSON purchase is approved and reversed in the ${dialect} dialect`, async (t) => {
    const { shop, waitForState } = await startAcquirer(t, { issuer: { dialect }, simulator: { dialect } })
    const paid = await shop.pay()
    t.equal(paid.body.estado, 'APROBADA')
    await shop.reverse(paid)
    await waitForState(paid, 'REVERSADA')
  })
}

const toHex = (text) => Buffer.from(text).toString('hex').toUpperCase()
const echoBody = `0107050000000001301`
const wireFormats = [
  {
    title: 'a DE127 with a six-digit length and its own bitmap',
    listener: { dialect: 'postilion' },
    request: `003B${toHex('0800')}82200000000000000400000000000002${toHex(`${echoBody}000014`)}4000000000000000${toHex('04TEST')}`,
    responseStart: toHex('0810'),
  },
  {
    title: 'a 12-byte header, a hex bitmap and a counted trailer',
    listener: { dialect: 'base24', framing: { header: toHex('ISO006000020'), trailer: '03' } },
    request: `0044${toHex(`ISO006000020080082200000000000000400000000000000${echoBody}`)}03`,
    responseStart: toHex('ISO0060000200810'),
  },
  {
    title: 'two uncounted bytes after the length',
    listener: { framing: { uncountedHeader: '0000' } },
    request: `00270000${toHex('0800')}82200000000000000400000000000000${toHex(echoBody)}`,
    responseStart: `0000${toHex('0810')}`,
  },
]

for (const { title, listener, request, responseStart } of wireFormats) {
  t.test(`a listener responds to an echo with ${title}`, async (t) => {
    const { port } = await startAcquirer(t, { listener })
    const { write, read } = await connectRaw(t, port())
    write(request)
    const length = Number.parseInt(await read(2), 16) + (listener.framing?.uncountedHeader ? 2 : 0)
    t.match(await read(length), new RegExp(`^${responseStart}.*${toHex('00000100301')}`))
  })
}

t.test('a field in the third bitmap is forwarded', async (t) => {
  const files = { 'wide.yaml': 'extend: iso87-ascii\nfields: { 130: { type: ans, length: 999, prefix: 3 } }' }
  const dialect = writeFiles(t, files)('wide.yaml')
  const { bank, simulator } = await startAcquirer(t, {
    listener: { dialect },
    peer: { dialect },
    issuer: { dialect },
    simulator: { dialect },
  })
  const { listSentFields } = recordRequests(simulator)
  t.equal(await bank.sendForCode(buildRequest({ 130: 'TEST' })), '00')
  t.equal(listSentFields('0100')[0][130], 'TEST')
})
