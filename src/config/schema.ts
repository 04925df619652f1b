import Type, { type Static } from 'typebox'
import { issuerKeys, listenerKeys } from './profile-schema.ts'
import {
  booleanSchema,
  defineEnum,
  defineInteger,
  defineList,
  defineOptions,
  defineSection,
  defineText,
  filePathSchema,
} from './schema-types.ts'

const { Optional } = Type

const host = defineText('a host name or an IP address, with no port')
const remotePort = defineInteger(1, 65_535)
const listenAddress = { host: Optional(host), port: defineInteger(0, 65_535) }
const serverTls = { cert: filePathSchema, key: filePathSchema, ca: Optional(filePathSchema) }
const clientTls = { ca: filePathSchema, cert: filePathSchema, key: filePathSchema, servername: host }
const failover = defineList(defineSection({ host, port: remotePort }), 'a list of { host, port }')
const allow = defineList(defineText('an address or a range, such as 192.0.2.0/24'), 'a list of addresses')

const peerCertificate = defineOptions({
  peerNames: defineList(defineText("a certificate's common name or alternative name"), 'a list of names'),
  peerFingerprints: defineList(
    defineText('a SHA-256 fingerprint of 64 hex digits', '^([0-9A-Fa-f]{2}[: ]?){32}$'),
    'a list of fingerprints',
  ),
}).properties

const httpListener = {
  ...listenAddress,
  tls: Optional(defineSection(serverTls)),
  behindTlsProxy: Optional(booleanSchema),
}

const issuer = defineSection({
  name: defineText('letters, digits, ".", "_" or "-"', '^[\\w.-]{1,40}$'),
  ...defineOptions({
    host,
    port: remotePort,
    listen: defineSection(listenAddress),
    allow,
    failover,
    bins: defineList(
      defineText('the first 1 to 11 digits of a card', '^\\d{1,11}$'),
      'a list of card prefixes',
    ),
    tls: defineOptions({ ...clientTls, ...peerCertificate }),
    profile: issuerKeys.extend,
    ...issuerKeys,
  }).properties,
})

const acquirer = defineSection({
  client: defineText("a client's name"),
  ...listenAddress,
  ...defineOptions({
    tls: defineSection({ ...serverTls, ...peerCertificate }),
    allow,
    profile: listenerKeys.extend,
    ...listenerKeys,
  }).properties,
})

const securityModule = defineSection({
  type: defineEnum('software', 'payshield'),
  ...defineOptions({
    host,
    port: remotePort,
    failover,
    tls: defineOptions(clientTls),
    headerLength: defineInteger(4, 255),
    connections: defineInteger(1, 64),
    timeoutMs: defineInteger(10, 60_000),
  }).properties,
})

export const tracingDefaults = { serviceName: 'autorizador', samplePercent: 100 }

const tracing = defineSection({
  endpoint: defineText("a collector's OTLP/HTTP URL, such as http://127.0.0.1:4318", '^https?://'),
  serviceName: Optional(defineText('a name')),
  samplePercent: Optional(defineInteger(0, 100)),
})

export const configSchema = defineSection({
  dataDir: defineText("a directory's path, such as ./data"),
  masterKeyFile: Optional(filePathSchema),
  postgres: Optional(defineText('a URL that starts with postgresql://', '^postgres(ql)?://')),
  logLevel: Optional(defineEnum('debug', 'info', 'warn', 'error', 'silent')),
  cardRetentionDays: Optional(defineInteger(0, 36_500)),
  http: Optional(defineSection({ ...httpListener, port: Optional(listenAddress.port) })),
  admin: Optional(defineSection(httpListener)),
  securityModule: Optional(securityModule),
  tracing: Optional(tracing),
  issuers: Type.Array(issuer, { minItems: 1, description: 'a list with at least one issuer' }),
  acquirers: Optional(defineList(acquirer, 'a list of listeners')),
})

export type ConfigFile = Static<typeof configSchema>
export type IssuerConfig = Static<typeof issuer>
export type AcquirerConfig = Static<typeof acquirer>
