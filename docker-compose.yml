services:
  namu:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      NAMU_API_KEY: ${NAMU_API_KEY:-}
    volumes:
      - data:/data

volumes:
  data:
