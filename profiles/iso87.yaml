# ISO 8583:1987. The default profile.
edition: 1987
dialect: iso87-ascii
timeZone: UTC
acquirerId: "999999"

reversalFields: [2, 3, 12, 13, 14, 32, 37, 38, 41, 42, 49]
partialApprovalReversal: requested
replacementAmount: remainder
networkCodes: { signOn: "001", signOff: "002", echo: "301" }
cutoverCode: "201"

responseCodes:
  approved: ["00", "08", "11", "16"]
  partial: ["10", "32", "87"]
  declined: []
  uncertain: ["09", "68", "91", "94", "96"]
reversalResponseCodes:
  accepted: ["00"]
  notFound: ["21", "25", "76"]
  duplicate: ["79", "94"]
  temporary: ["06", "09", "19", "68", "90", "91", "92", "96"]
inquiryResponseCodes: { found: ["00"], notFound: ["25"] }
networkResponseCodes: { accepted: ["00"] }

response:
  code: "{39}"
  approvalCode: "{38}"
  amount: "{4}"
  currency: "{49}"
  businessDate: "{15}"
  settlementCode: ["{66}", { value: "{39}", map: { "95": "2" } }]

messages:
  request:
    replace: [7, 11, 32, 37]
    fields:
      7: "{transmissionTime}"
      11: "{stan}"
      12: { value: "{localTime}", when: &json { source: json } }
      13: { value: "{localDate}", when: *json }
      18: { value: "{merchant.category}", when: *json }
      22: # The entry mode, then 2: no PIN pad
        - { value: "102", when: { initiator: present, kind: COMPRA } } # Credential on file
        - { value: "{channel}", map: { ECOMMERCE: "812", TELEFONO: "012", PRESENCIAL: "012" } }
        - { value: "102", when: { initiator: present } } # DE25 is taken, so the channel needs DE22 first
        - { value: "012", when: *json } # Manual entry
      32: "{acquirerId}"
      37: "{rrn}"
      43: { value: "{descriptor|merchant.name}", when: *json }
      60: # ISO 8583:1987 has no field for these, and DE25 has room for only one condition
        - {
            value: "{initiator}",
            map: { TITULAR: MOTO CIT RECURRING, COMERCIO: MOTO MIT RECURRING },
            when:
              {
                <<: &telephone { channel: TELEFONO, kind: [PREAUTORIZACION, VERIFICACION] },
                recurring: present,
              },
          }
        - { value: "{initiator}", map: { TITULAR: MOTO CIT, COMERCIO: MOTO MIT }, when: *telephone }
        - { value: MOTO RECURRING, when: { <<: *telephone, recurring: present } }
        - { value: MOTO, when: *telephone } # Mail or telephone order
        - {
            value: "{initiator}",
            map: { TITULAR: CIT RECURRING, COMERCIO: MIT RECURRING },
            when: { recurring: present },
          }
        - { value: "{initiator}", map: { TITULAR: CIT, COMERCIO: MIT } }
        - { value: RECURRING, when: { recurring: present } }
      67: "{installments}"

  purchase:
    mti: "0100"
    fields: &purchase
      2: { value: "{card.pan}", when: *json }
      3: { value: "000000", when: *json }
      4: { value: "{amount}", when: *json }
      14: { value: "{card.expiry}", when: *json }
      25:
        - { value: "{channel}", map: { ECOMMERCE: "59", TELEFONO: "08", PRESENCIAL: "00" } }
        - { value: "08", when: { recurring: present } } # Mail, telephone or recurring order
        - { value: "{initiator}", map: { COMERCIO: "01" } } # Customer not present
        - { value: "00", when: *json }
      41: { value: "{terminal}", when: *json }
      42: { value: "{merchant.id}", when: *json }
      49: { value: "{currency}", when: *json }

  preAuthorization:
    mti: "0100"
    fields:
      <<: *purchase
      25: { value: "06", when: *json }

  verification:
    mti: "0100"
    fields:
      <<: *purchase
      25: { value: "51", when: *json } # Account verification

  refund:
    mti: "0200"
    replace: &followUpReplace [4, 7, 11, 32, 37, 38, 42, 90]
    fields: &followUp
      2: { value: "{card.pan}", when: &linked { original.stan: present } }
      3: "200000"
      4: "{amount}"
      14: { value: "{card.expiry}", when: *linked }
      25: { value: "00", when: *json }
      37: "{original.hostRrn|rrn}"
      41: "{original.request.41}"
      42: "{original.request.42}"
      49: "{currency}"
      90: "{original.dataElements}"

  void:
    replace: *followUpReplace
    fields: &void
      <<: *followUp
      3: "{original.request.3}"
      25: { value: "06", when: *json }
      38: "{original.approvalCode}"

  capture:
    mti: "0200"
    replace: *followUpReplace
    fields:
      <<: *void
      60: { value: "{isFinalCapture}", map: { "false": PARTIAL } } # ISO 8583:1987 has no field for this

  increment:
    mti: "0100"
    replace: *followUpReplace
    fields:
      <<: *followUp
      3: "{original.request.3}"
      25: "06"

  reversal:
    mti: "0400"
    fields:
      4: "{amount}"
      7: "{transmissionTime}"
      11: "{stan}"
      39:
        - "{reversal.acquirerCode}"
        - { value: "{reversal.reason}", map: { requested: "17", malfunction: "22", timeout: "68" } }
      90: "{original.dataElements}"
      95: "{reversal.replacementAmount:12}000000000000C00000000C00000000"

  inquiry:
    mti: "0600"
    fields:
      7: "{transmissionTime}"
      11: "{stan}"
      32: "{original.request.32}"
      37: "{original.rrn}"
      90: "{original.dataElements}"

  settlement:
    mti: "0500"
    fields:
      7: "{transmissionTime}"
      11: "{stan}"
      15: "{businessDate[2:6]}"
      32: "{acquirerId}"
      50: "{batch.currency}"
      74: "{totals.credit.count}"
      75: "{totals.debitReversal.count}"
      76: "{totals.debit.count}"
      77: "{totals.creditReversal.count}"
      86: "{totals.credit.amount}"
      87: "{totals.debitReversal.amount}"
      88: "{totals.debit.amount}"
      89: "{totals.creditReversal.amount}"
      97: "{totals.net}"

  signOn: &network
    mti: "0800"
    fields: { 7: "{transmissionTime}", 11: "{stan}", 70: "{networkCode}" }
  signOff: *network
  echo: *network
