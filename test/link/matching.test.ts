import t from 'tap'
import { replyTo } from '../../src/iso/message.ts'
import { isResponseTo } from '../../src/iso/response-matching.ts'
import { waitUntil } from '../support/wait-until.ts'
import { buildRequest, startSignedOn } from './scenario.ts'

const withFields = ({ mti, fields }, changes) => ({ mti, fields: { ...fields, ...changes } })
const waitForRequests = (host, count) =>
  waitUntil(
    `the host has ${count} requests`,
    () => host.listRequests().length === count && host.listRequests(),
  )

t.test('the response MTIs that match each request MTI', async (t) => {
  const responseMtis = '0110 0130 0210 0410 0430 0810 0830 1110 1210 1230 1410 1430 1810 1814 1830'.split(' ')
  const fields = { 11: '000001' }
  for (const [mti, expected] of [
    ['0100', '0110'],
    ['0401', '0410 0430'],
    ['0800', '0810'],
    ['1100', '1110'],
    ['1221', '1230'],
    ['1420', '1410 1430'],
    ['1421', '1410 1430'],
    ['1804', '1810 1814 1830'],
    ['1820', '1810 1814 1830'],
  ]) {
    const matches = responseMtis.filter((candidate) =>
      isResponseTo({ mti, fields }, { mti: candidate, fields }),
    )
    t.equal(matches.join(' '), expected, mti)
  }
})

t.test('with matchKey [11, 41], a response must echo DE41 too', async (t) => {
  const { host, link, send } = await startSignedOn(t, { matchKey: [11, 41] })
  const outcomes = ['TERM0001', 'TERM0002'].map((terminalId) =>
    send(withFields(buildRequest(1), { 41: terminalId })),
  )
  const [first, second] = await waitForRequests(host, 2)
  first.sendResponse(replyTo(buildRequest(1), { 39: '91' }))
  second.respond({ 39: '02' })
  first.respond({ 39: '01' })
  t.same(
    (await Promise.all(outcomes)).map(({ response }) => response.fields[39]),
    ['01', '02'],
  )
  t.match(link.getStatus().lastError, 'take 41 out of `matchKey`')
})

t.test(
  'with matchKey [37], the host may change the STAN, and a request with no RRN matches by STAN',
  async (t) => {
    const { host, send } = await startSignedOn(t, { matchKey: [37] })
    const outcomes = [
      send({ mti: '0600', fields: { 11: '000003' } }),
      send(buildRequest(1)),
      send(buildRequest(2)),
    ]
    const [inquiry, first, second] = await waitForRequests(host, 3)
    second.respond({ 11: '000001', 39: '02' })
    first.respond({ 11: '000002', 39: '01' })
    inquiry.respond({ 37: '999999999999', 39: '25' })
    t.same(
      (await Promise.all(outcomes)).map(({ response }) => response.fields[39]),
      ['25', '01', '02'],
    )
  },
)

t.test("a reversal with its original's STAN does not take the original's response", async (t) => {
  const { host, send, clock, unmatched } = await startSignedOn(t)
  const original = send(buildRequest(1), 100)
  const { respond: respondToOriginal } = await host.waitForRequest(1)
  const reversal = send(buildRequest(1, '0400'))
  const [, { respond: respondToReversal }] = await waitForRequests(host, 2)
  await clock.advanceWithIo(100)
  t.match(await original, { kind: 'unknown' })
  respondToOriginal()
  respondToReversal({ 39: '25' })
  t.match(await reversal, { response: { mti: '0410', fields: { 39: '25' } } })
  t.match(unmatched, { length: 1, 0: { mti: '0110' } })
})

t.test(
  'two reversals with one STAN each get their own response, and neither gets an ambiguous one',
  async (t) => {
    const { host, link, send, unmatched } = await startSignedOn(t)
    const outcomes = [
      send(buildRequest(1, '0400')),
      send(withFields(buildRequest(1, '0420'), { 37: '111111111111' })),
    ]
    t.same(await send(buildRequest(1, '0401')), { kind: 'notWritten', reason: 'stan_in_flight' })
    const [first, second] = await waitForRequests(host, 2)
    first.sendResponse({ mti: '0410', fields: { 11: '000001', 39: '00' } })
    second.respond({ 39: '02' })
    first.respond({ 39: '01' })
    t.same(
      (await Promise.all(outcomes)).map(({ response }) => response.fields[39]),
      ['01', '02'],
    )
    t.equal(unmatched.length, 1)
    t.match(link.getStatus(), { inFlight: 0, lastError: /matches several requests/ })
  },
)
