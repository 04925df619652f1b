import t from 'tap'
import { readAuditLog } from '../../src/store/audit-log.ts'
import {
  buildFollowUp,
  buildRequest,
  buildReversal,
  connectAcquirer,
  startAcquirer,
  withFields,
} from '../acquirer/support.ts'
import { startMockHost } from '../support/mock-host.ts'
import { formatTotalsFields, startSettlementScenario } from './support.ts'

t.setTimeout(60_000)

t.test("responds to the host's cutover and totals, and sends no 0500 of its own", async (t) => {
  const host = await startMockHost(t)
  const { shop, waitForState } = await startSettlementScenario(t, { issuer: { port: host.port } })
  await shop.pay({ monto: '4.00' })
  const cutover = { 11: '000001', 70: '201' }
  t.match(await host.sendRequest('0800', cutover), { mti: '0810', fields: { 39: '00', 70: '201' } })
  await host.sendRequest('0801', cutover)
  t.equal((await waitForState(await shop.pay({ monto: '6.00' }), 'APROBADA')).assignment.batch, 2)

  const firstDay = { 11: '000002', 50: '928', ...formatTotalsFields({ debit: [1, 400] }) }
  const balanced = { mti: '0510', fields: { 66: '1', 97: 'D0000000000000400' } }
  t.match(await host.sendRequest('0500', firstDay), balanced)
  t.match(await host.sendRequest('0501', firstDay), balanced)
  t.match(await host.sendRequest('0520', { ...firstDay, 11: '000003' }), {
    mti: '0530',
    fields: { 66: '2', 88: '0000000000000600' },
  })
  t.match(await host.sendRequest('0500', { 11: '000004' }), { fields: { 39: '30' } })
  t.notOk(host.requestMtis.includes('0500'))
})

t.test("compares a terminal's totals with its own, and accepts an upload after a mismatch", async (t) => {
  const scenario = await startAcquirer(t)
  const { sendRequest } = await connectAcquirer(t, scenario.port())
  const formatAmount = (minor) => String(minor).padStart(12, '0')
  const [sale, voided, reversed] = [1000, 200, 30].map((minor) =>
    buildRequest({ 4: formatAmount(minor) }, '0200'),
  )
  for (const request of [sale, voided, reversed, buildRequest({ 41: 'CAJA0002' }, '0200'), buildRequest()])
    await sendRequest(request)
  await sendRequest(buildFollowUp(voided, '0200', { 3: '020000', 4: voided.fields[4] }))
  await sendRequest(buildReversal(reversed))
  const sendTotals = async (stan, fields) =>
    (await sendRequest({ mti: '0500', fields: { 3: '920000', 11: stan, 41: 'CAJA0001', ...fields } })).fields

  const excessTotals = formatTotalsFields({ debit: [2, 1050] })
  t.has(await sendTotals('000001', excessTotals), {
    39: '95',
    66: '2',
    ...formatTotalsFields({ debit: [3, 1230], debitReversal: [2, 230] }),
  })
  const unknown = buildRequest({ 4: formatAmount(50) }, '0320')
  for (const upload of [withFields(sale, {}, '0320'), unknown])
    t.match(await sendRequest(upload), { mti: '0330', fields: { 39: '00' } })
  t.has(await sendTotals('000002', { ...excessTotals, 3: '960000' }), { 39: '00', 66: '2' })
  t.match((await readAuditLog(scenario.gateway.store, 1))[0].details, {
    uploadedCount: 2,
    unmatchedStans: [unknown.fields[11]],
  })

  await sendRequest(buildRequest({ 4: formatAmount(7) }, '0200'))
  const packedTotals = { 63: `001${formatAmount(7)}000${formatAmount(0)}` }
  t.has(await sendTotals('000003', packedTotals), { 39: '00', 66: '1' })
  t.has(await sendTotals('000003', packedTotals), { 39: '00', 66: '1' }, 'a repeat')
})
