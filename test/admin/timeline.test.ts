import { randomUUID } from 'node:crypto'
import t from 'tap'
import { buildTimeline } from '../../src/admin/timeline.ts'
import { openStore } from '../../src/app/open-store.ts'
import { appendHistoryNote } from '../../src/domain/operation.ts'
import { loadDialect } from '../../src/iso/dialect/dialect.ts'
import { maskFields } from '../../src/iso/masking/mask.ts'
import { readWireRecord, WireRecorder } from '../../src/profiles/wire-record.ts'
import { operationColumns, rowToOperation } from '../../src/store/row-mapper.ts'
import { buildRequest, startAcquirer, withFields } from '../acquirer/support.ts'
import { buildMacSettings, keys, startSecureScenario } from '../payment-security/support.ts'
import { runCli } from '../support/cli.ts'
import { loadFormat1Store, writeFormat1Config } from '../support/format-1.ts'
import { getOperationId, pan, startScenario } from '../support/scenario.ts'

const dialect = loadDialect('iso87-ascii')

const listMessages = (timeline) =>
  timeline
    .filter(({ mti }) => mti !== null)
    .map(({ mti, fields }) => ({
      mti,
      fields: Object.fromEntries(fields.map(({ path, value }) => [path, value])),
    }))

/** The requests and responses in the simulator's log, under the store's masking. */
function listWireMessages(simulator, { rrn }) {
  return simulator
    .messages({ rrn })
    .flatMap((request) => (request.answer ? [request, request.answer] : [request]))
    .map(({ mti, fields }) => ({
      mti,
      fields: { ...maskFields(dialect, fields), ...(fields[2] && { 2: '411111****1111' }) },
    }))
}

const sortByMti = (messages) => messages.toSorted((a, b) => a.mti.localeCompare(b.mti))

t.test('the timeline has the same messages as the log of the simulator', async (t) => {
  const scenario = await startScenario(t, { issuer: { reversalTimeoutMs: 2500 } })
  const { shop, simulator, waitForState } = scenario
  function assertSameMessages(stored, expectedMtis, name) {
    const messages = listMessages(buildTimeline(stored, dialect))
    t.same(messages.map(({ mti }) => mti).sort(), expectedMtis, name)
    t.strictSame(sortByMti(messages), sortByMti(listWireMessages(simulator, stored)), name)
  }

  const hold = await shop.pay({ operacion: 'PREAUTORIZACION' })
  assertSameMessages(await waitForState(hold, 'APROBADA'), ['0100', '0110'], 'a hold')
  const capture = await waitForState(await shop.capture(hold, { monto: '1000.00' }), 'APROBADA')
  const [captureRequest] = simulator.messages({ mti: capture.mti })
  t.hasProps(captureRequest.fields, ['25', '38', '90'])
  t.strictSame(
    listMessages(buildTimeline(capture, dialect)),
    listWireMessages(simulator, captureRequest.fields[37] === capture.rrn ? capture : hold).slice(-2),
    'a capture',
  )

  const reversedMtis = ['0100', '0110', '0400', '0410', '0600', '0610']
  simulator.emit('10')
  const partial = await waitForState(await shop.pay(), 'REVERSADA')
  assertSameMessages(partial, reversedMtis, 'a partial approval that the caller does not accept')

  const { stdout } = await runCli(['op', 'show', partial.id, '--json', '--config', scenario.configPath])
  t.strictSame(listMessages(JSON.parse(stdout).history), listWireMessages(simulator, partial), 'op show')
  t.notMatch(partial.requestRecord + partial.responseRecord, new RegExp(`${pan}|\\|(2|14|48)=`))
})

t.test('a late approval has its approval code, and its request does not', async (t) => {
  const { shop, simulator, waitForState, holdRequests } = await startScenario(t, {
    client: { deadlineMs: 200 },
  })
  const release = holdRequests('0100', '0400', '0401')
  const response = await shop.pay()
  release()
  const stored = await waitForState(response, ({ history }) => history.some(({ mti }) => mti === '0110'))
  const messages = listMessages(buildTimeline(stored, dialect)).filter(({ mti }) => mti.startsWith('01'))
  t.strictSame(messages, listWireMessages(simulator, stored).slice(0, 2))
  t.same(
    messages.map(({ fields }) => 38 in fields),
    [false, true],
  )
})

t.test('an advice lists each copy with its own response', async (t) => {
  const { bank, simulator, gateway } = await startAcquirer(t)
  simulator.emit('96', { mti: '0220', applied: false })
  const advice = buildRequest({}, '0220')
  await bank.sendForCode(advice)
  await bank.sendForCode(withFields(advice, {}, '0221'))
  const stored = await gateway.store.queries.findByRrn(simulator.messages({ mti: '0220' })[0].fields[37])
  const messages = listMessages(buildTimeline(stored, dialect))
  t.same(
    messages.map(({ mti }) => mti),
    ['0220', '0230', '0221', '0230'],
  )
  t.strictSame(messages, listWireMessages(simulator, stored))
})

t.test('a MAC is listed as present in both directions', async (t) => {
  const { shop, simulator, waitForState } = await startSecureScenario(t, {
    issuer: { mac: buildMacSettings('bank-mac'), reversalTimeoutMs: 2500 },
    simulator: { mac: buildMacSettings(keys['bank-mac'].hex) },
  })
  simulator.emit('96')
  const stored = await waitForState(await shop.pay(), 'REVERSADA')
  const messages = listMessages(buildTimeline(stored, dialect))
  t.same(
    messages.map(({ fields }) => fields[64] ?? fields[128]),
    Array(6).fill('****'),
  )
})

t.test('earlier unsent attempts stay, and a long timeline counts what it dropped', async (t) => {
  const { shop, gateway, waitForState } = await startScenario(t)
  const key = randomUUID()
  const [issuer] = gateway.issuers
  issuer.load.findExceededLimit = () => 'link_limit'
  await shop.pay({}, key)
  await shop.pay({}, key)
  delete issuer.load.findExceededLimit
  let stored = await waitForState(getOperationId(await shop.pay({}, key)), 'APROBADA')
  const listTexts = () => buildTimeline(stored, dialect).map(({ text }) => text)
  t.same(listTexts().slice(1, -1), [
    'attempt 1: result NO_ENVIADA (saturated)',
    'attempt 2: result NO_ENVIADA (saturated)',
    'retried (attempt 3)',
    'request',
    'response to the request',
  ])

  for (let index = 3; index <= 45; index++)
    stored = appendHistoryNote(stored, `note ${index}`, Date.now() + 1000)
  t.same(listTexts().slice(-22, -19), ['note 10', '15 entries omitted here', 'note 26'])
})

t.test('the messages of format 1 are readable, and marked as partial', async (t) => {
  const config = await writeFormat1Config(t, {
    issuers: [{ name: 'main', host: '127.0.0.1', port: 1, confirm: 'inquiry' }],
  })
  await loadFormat1Store(config)
  await using opened = await openStore(config)
  const rows = await opened.store.driver.query(`SELECT ${operationColumns} FROM operations`, [])
  const messages = rows.flatMap((row) => buildTimeline(rowToOperation(row), dialect)).filter(({ mti }) => mti)
  t.ok(messages.some(({ mti }) => mti === '0400'))
  t.same(
    messages.filter(
      ({ isPartial, text, fields }) => !isPartial || !text.includes('(partial') || !fields.length,
    ),
    [],
  )
})

t.test(
  'a record has no value of a sensitive field, a private field or a field that contains the PAN',
  (t) => {
    const recorder = new WireRecorder(dialect, (path) => path === '18')
    const fields = {
      2: pan,
      14: '2812',
      18: '2812',
      35: `${pan}=2812`,
      41: 'a|%_5;=      ',
      43: `card ${pan}`,
      62: 'x',
    }
    const record = recorder.recordMessage({ mti: '0100', fields }, { bin: '411111', last4: '1111' })
    t.equal(record, '|2|14|18|35|41=a%7C%25_5;=%_6;|43|62')
    t.equal(readWireRecord(record)[41], fields[41])
    t.end()
  },
)
