import t from 'tap'
import { validateConfig } from '../../src/config/load-config.ts'

const issuers = [{ name: 'main', host: '127.0.0.1', port: 8583, confirm: 'inquiry' }]
const checkUrl = (postgres) =>
  validateConfig({ dataDir: 'data', issuers, postgres }, 'autorizador.yaml').postgres

t.test('a PostgreSQL URL off loopback must say whether to use TLS', async (t) => {
  for (const name of ['PGSSLMODE', 'PGHOST']) delete process.env[name]
  const remoteUrl = 'postgresql://app:hunter2@db.example.com/payments'
  for (const url of [remoteUrl, `${remoteUrl}?sslmode=`, 'postgresql://app@/payments?host=192.0.2.1']) {
    t.throws(
      () => checkUrl(url),
      /^autorizador.yaml: postgres is not on loopback(?!.*hunter2).*sslmode=verify-full/,
    )
  }
  t.throws(() => checkUrl(remoteUrl.replace('@', '#@')), /postgres is not a valid URL(?!.*hunter2)/)
  const acceptedUrls = [
    `${remoteUrl}?sslmode=verify-full`,
    `${remoteUrl}?sslmode=disable`,
    'postgresql://app@localhost/payments',
    'postgresql://app@[::1]:5432/payments',
    'postgresql://app@%2Frun%2Fpostgresql/payments',
    'postgresql:///payments?host=/run/postgresql',
  ]
  for (const url of acceptedUrls) t.equal(checkUrl(url), url)
  process.env.PGSSLMODE = 'verify-full'
  t.equal(checkUrl(remoteUrl), remoteUrl)
})
