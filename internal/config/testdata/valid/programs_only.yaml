admin:
programs:
  - {name: shop, command: [java, -jar, shop.jar]}
