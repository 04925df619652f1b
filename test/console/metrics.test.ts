import { readFileSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { parse } from 'yaml'
import { statusConditions } from '../../src/admin/problems.ts'
import { issuerConditions } from '../../src/gateway/issuer-health.ts'
import { writeCertificateFiles } from '../support/certificates.ts'
import { waitUntil } from '../support/wait-until.ts'
import { breakStore, createDiscrepancy, startConsole } from './support.ts'

/** Returns the value of each series, keyed by its name and labels. */
async function scrapeMetrics({ adminUrl }) {
  const text = await (await fetch(`${adminUrl}/metrics`)).text()
  return Object.fromEntries(text.matchAll(/^([^#\s]\S*) (\S+)$/gm).map(([, name, value]) => [name, +value]))
}

const waitForMetric = (scenario, name, expected) =>
  waitUntil(`${name} is ${expected}`, async () => {
    const series = await scrapeMetrics(scenario)
    return series[name] === expected && series
  })

const getPurchaseSeries = (result) =>
  `autorizador_operations_total{issuer="main",kind="COMPRA",result="${result}"}`
const readProjectFile = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8')
const findMetricNames = (text) => new Set(text.match(/autorizador_\w+/g))
const { rules } = parse(readProjectFile('deploy/alerts.yml')).groups[0]

t.test('every condition that status reports has an alert rule, and is documented', async (t) => {
  const listAlertedConditions = (metric) =>
    rules.flatMap(({ expr }) => expr.match(`${metric}\\{condition=~?"([^"]+)"`)?.[1].split('|') ?? [])
  // The rules of these conditions use a metric whose labels name the issuer, client or certificate.
  const otherMetrics = {
    circuit_open: 'autorizador_circuit_open',
    issuer_degraded: 'autorizador_issuer_degraded',
    certificate_expiring: 'autorizador_certificate_expiry_timestamp_seconds',
    webhooks_overdue: 'autorizador_oldest_notice_age_seconds',
    discrepancy: 'autorizador_discrepancies',
  }
  const alertedConditions = [
    ...listAlertedConditions('autorizador_problems'),
    ...Object.keys(otherMetrics).filter((name) =>
      rules.some(({ expr }) => expr.includes(otherMetrics[name])),
    ),
  ]
  t.same(alertedConditions.sort(), statusConditions.toSorted())
  t.same(listAlertedConditions('autorizador_issuer_degraded').sort(), issuerConditions.toSorted())

  const docs = readProjectFile('docs/commands.md')
  t.same(
    statusConditions.filter((name) => !docs.includes(`\`${name}\``)),
    [],
  )
})

t.test('results, pending reversals and webhooks are counted under the documented names', async (t) => {
  // The certificate metric exists only when a certificate is configured.
  const { server, paths } = await writeCertificateFiles(t, 'Authority')
  const scenario = await startConsole(t, {
    simulator: { tls: server },
    issuer: { tls: { ca: paths.ca } },
    client: { webhookUrl: 'https://shop.example/webhooks' },
    dependencies: { post: () => Promise.reject(new Error('injected webhook failure')) },
  })
  const { shop, simulator } = scenario
  const before = await scrapeMetrics(scenario)
  t.has(before, { [getPurchaseSeries('INDETERMINADA')]: 0, autorizador_oldest_debt_age_seconds: 0 })

  const discrepancy = createDiscrepancy(scenario)
  await simulator.receives({ mti: '0400' })
  await shop.pay({}, 'replayed-payment-key')
  await shop.pay({}, 'replayed-payment-key')
  await shop.pay({ monto: '0' })
  simulator.emit('05')
  await shop.pay()
  simulator.emit('91', { applied: true })
  await scenario.waitForState(await shop.pay(), 'REVERSADA')
  await discrepancy

  const series = await waitForMetric(scenario, 'autorizador_discrepancies', 1)
  t.has(series, {
    [getPurchaseSeries('APROBADA')]: 1,
    [getPurchaseSeries('RECHAZADA')]: 1,
    [getPurchaseSeries('INDETERMINADA')]: 2,
    [getPurchaseSeries('NO_ENVIADA')]: 0,
    'autorizador_latency_seconds_count{issuer="main"}': 4,
    'autorizador_reversals_confirmed_total{issuer="main"}': 1,
    'autorizador_rejected_requests_total{client="shop",code="SOLICITUD_INVALIDA"}': 1,
    'autorizador_problems{condition="discrepancy"}': 1,
    'autorizador_problems{condition="link_down"}': 0,
    'autorizador_debts{stage="discrepancy"}': 1,
    'autorizador_debts{stage="unanswered"}': 0,
    'autorizador_notices_pending{client="shop"}': 2,
    'autorizador_notice_attempts_total{outcome="delivered"}': 0,
    'autorizador_link_up{issuer="main"}': 1,
  })
  t.ok(series.autorizador_oldest_debt_age_seconds > 0)
  t.ok(series['autorizador_notice_attempts_total{outcome="failed"}'] > 0)
  t.ok(Object.keys(series).every((name) => name.startsWith('autorizador_')))

  const scraped = Object.keys(series).join(' ')
  const { panels } = JSON.parse(readProjectFile('deploy/grafana-dashboard.json'))
  const alertMetricNames = findMetricNames(
    [...rules, ...panels.flatMap(({ targets }) => targets)].map(({ expr }) => expr).join(' '),
  )
  t.ok(alertMetricNames.size > 10)
  t.same(
    [...alertMetricNames.difference(findMetricNames(scraped))],
    [],
    'the alert rules and the dashboard use only real metrics',
  )
  const metricNames = findMetricNames(scraped.replaceAll(/_(bucket|sum|count)\b/g, ''))
  t.same(
    [...metricNames.symmetricDifference(findMetricNames(readProjectFile('docs/monitoring.md')))],
    [],
    'the docs list every metric',
  )
})

t.test('the counters of an issuer that a reload adds start at zero', async (t) => {
  const scenario = await startConsole(t)
  const config = JSON.parse(readFileSync(scenario.configPath, 'utf8'))
  config.issuers.push({ ...config.issuers[0], name: 'added', bins: ['5'] })
  writeFileSync(scenario.configPath, JSON.stringify(config))
  t.equal(await scenario.daemon.reload(), null)
  t.has(await scrapeMetrics(scenario), { 'autorizador_reversals_confirmed_total{issuer="added"}': 0 })
})

t.test('the link gauges report an open circuit and a lost connection', async (t) => {
  const scenario = await startConsole(t, { issuer: { circuitDeadlines: 1 }, client: { deadlineMs: 1000 } })
  const { shop, simulator, gateway } = scenario
  const release = scenario.holdRequests('0100', '0400', '0401', '0800')
  await shop.pay()
  await shop.pay()
  t.has(await scrapeMetrics(scenario), {
    'autorizador_circuit_open{issuer="main"}': 1,
    [getPurchaseSeries('NO_ENVIADA')]: 1,
    'autorizador_latency_seconds_count{issuer="main"}': 1,
  })
  release()
  await simulator.stop()
  await waitUntil('the link is down', () => !gateway.issuers[0].link.isUp)
  t.has(await scrapeMetrics(scenario), {
    'autorizador_link_up{issuer="main"}': 0,
    'autorizador_link_connections{issuer="main"}': 0,
    'autorizador_link_connections_configured{issuer="main"}': 1,
  })
  await waitForMetric(scenario, 'autorizador_problems{condition="link_down"}', 1)
})

for (const failureMode of ['fails', 'hangs'] as const) {
  t.test(
    `when the store ${failureMode}, store_readable is 0 and the reversal gauges are omitted`,
    async (t) => {
      const scenario = await startConsole(t)
      const restoreStore = breakStore(scenario, failureMode)
      const series = await scrapeMetrics(scenario).finally(restoreStore)
      t.has(series, { autorizador_store_readable: 0, 'autorizador_link_up{issuer="main"}': 1 })
      t.notMatch(Object.keys(series).join(), /debt|discrepancies/)
      const restoredSeries = await waitForMetric(scenario, 'autorizador_store_readable', 1)
      t.equal(restoredSeries.autorizador_discrepancies, 0)
    },
  )
}
